//! `#[derive(Shape)]`: one declaration of a type gives its decoder, its encoder and its part in
//! the walks over a value.
//!
//! Keys are camelCase and kinds are kebab-case. The `serde` attributes that shape the JSON Schema
//! (`tag`, `default`, `flatten`, `skip`, `untagged`) are read here too, so that the schema and the
//! decoder cannot drift apart.
//!
//! - `#[shape(names = Role)]` on a member: what the ids inside it name. An `Id` or a `FieldId` must
//!   have one.
//! - `#[shape(verbatim)]` on an optional member: `null` and `""` are values, not absence.
//! - `#[shape(keeps_empty)]` on an optional id: `""` is a value, and only `null` is absence.
//! - `#[shape(always)]` on a member with a default: new JSON spells it out even if it has that
//!   default.
//! - `#[shape(walked_by = function)]` on a member: that function walks it, because what it mentions
//!   depends on more than the types of its parts.
//! - `#[shape(camel_case)]` on a variant: it is spelled as a key is. Its `serde` attribute must say
//!   so too.
//! - `#[shape(tagged_by = key)]` on an enum: its tag is not `kind`. Its `serde` attribute must say
//!   so too.
//! - `#[shape(unknown = Unknown)]` on an enum: who reports a word that it lacks. The word lands in
//!   its `Unknown` variant.

use heck::{ToKebabCase, ToLowerCamelCase, ToTitleCase};
use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Data, DataEnum, DeriveInput, Field, Fields, Ident, Variant, parse_macro_input,
};

#[proc_macro_derive(Shape, attributes(shape, serde))]
pub fn derive_shape(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    match &input.data {
        Data::Struct(data) => record(&input.ident, &data.fields),
        Data::Enum(data) if has(&input.attrs, "tag") => tagged(&input, data),
        Data::Enum(data) => keyword(&input, data),
        Data::Union(_) => quote!(compile_error!("a union has no JSON shape");),
    }
    .into()
}

/// Every identifier inside the `serde` and `shape` attributes, in order.
fn words(attrs: &[Attribute]) -> impl Iterator<Item = Ident> {
    let lists =
        attrs.iter().filter(|attr| attr.path().is_ident("serde") || attr.path().is_ident("shape"));
    lists
        .filter_map(|attr| attr.meta.require_list().ok())
        .flat_map(|list| list.tokens.clone())
        .filter_map(|token| if let TokenTree::Ident(word) = token { Some(word) } else { None })
}

fn has(attrs: &[Attribute], word: &str) -> bool {
    words(attrs).any(|found| found == word)
}

/// The `Value` of `name = Value`.
fn setting(attrs: &[Attribute], name: &str, default: &str) -> Ident {
    words(attrs)
        .skip_while(|word| word != name)
        .nth(1)
        .unwrap_or_else(|| format_ident!("{default}"))
}

fn holds_id(Field { ty, .. }: &Field) -> bool {
    quote!(#ty)
        .to_string()
        .split(|letter: char| !letter.is_alphanumeric())
        .any(|word| ["Id", "FieldId"].contains(&word))
}

fn spelling(variant: &Variant) -> String {
    let name = variant.ident.to_string();
    if has(&variant.attrs, "camel_case") {
        name.to_lower_camel_case()
    } else {
        name.to_kebab_case()
    }
}

/// The code for the members of a struct or of a variant.
#[derive(Default)]
struct Members {
    /// Binds each member to a variable, which the code below uses.
    pattern: TokenStream,
    decode: TokenStream,
    encode: TokenStream,
    walk: TokenStream,
    walk_mut: TokenStream,
}

/// `owner` is the path of the struct or of the variant.
fn members(owner: &TokenStream, fields: &Fields) -> Members {
    let mut code = Members::default();
    for field in fields {
        let name = field.ident.as_ref().map_or_else(|| format_ident!("inner"), Ident::unraw);
        // The prefix keeps a member apart from the parameters of the generated functions.
        let binding = format_ident!("member_{name}");
        let member = field.ident.as_ref().map_or_else(|| quote!(0), |name| quote!(#name));
        code.pattern.extend(quote!(#member: #binding,));
        let old = quote! {
            if let Some(#owner { #member: old, .. }) = old { Some(old) } else { None }
        };

        // Such a member has no key of its own: its members stand in the same object.
        if field.ident.is_none() || has(&field.attrs, "flatten") {
            code.decode.extend(quote!(#member: crate::shape::Record::from_members(members),));
            code.encode
                .extend(quote!(crate::shape::Record::write_members(#binding, #old, writer);));
            code.walk.extend(quote! {
                crate::shape::Shape::visit(#binding, at, crate::Role::Nothing, visitor);
            });
            code.walk_mut.extend(quote!(crate::shape::Shape::visit_mut(#binding, at, visitor);));
            continue;
        }

        if holds_id(field) && !has(&field.attrs, "names") {
            let message = format!(
                "`{name}` needs `#[shape(names = …)]`, or references and renames would miss it"
            );
            code.walk.extend(syn::Error::new_spanned(&name, message).into_compile_error());
        }
        let has_default = has(&field.attrs, "default");
        let read = if has_default {
            quote!(read_default)
        } else if has(&field.attrs, "verbatim") {
            quote!(read_verbatim)
        } else if has(&field.attrs, "keeps_empty") {
            quote!(read_unless_null)
        } else {
            quote!(read_member)
        };
        let write = if has_default && !has(&field.attrs, "always") {
            quote!(write_unless_default)
        } else {
            quote!(write)
        };
        let key = name.to_string().to_lower_camel_case();
        let role = setting(&field.attrs, "names", "Nothing");
        code.decode.extend(quote!(#member: members.#read(#key),));
        code.encode.extend(quote!(writer.#write(#key, #binding, #old);));
        code.walk.extend(if has(&field.attrs, "walked_by") {
            let walk = setting(&field.attrs, "walked_by", "walk");
            quote!(#walk(#binding, &at.key(#key), visitor);)
        } else {
            quote! {
                crate::shape::Shape::visit(#binding, &at.key(#key), crate::Role::#role, visitor);
            }
        });
        code.walk_mut.extend(quote! {
            crate::shape::Shape::visit_mut(#binding, &at.key(#key), visitor);
        });
    }
    code
}

fn object_shape(name: &Ident, walk: &TokenStream, walk_mut: &TokenStream) -> TokenStream {
    let expected = format!("an object ({})", name.to_string().to_title_case().to_lowercase());
    quote! {
        impl crate::shape::Shape for #name {
            const EXPECTED: &'static str = #expected;
            fn decode(
                json: &crate::shape::Json,
                at: &crate::shape::Path,
                decoder: &mut crate::shape::Decoder,
            ) -> Self {
                decoder.record(json, at)
            }
            fn encode(&self, old: Option<&Self>, target: crate::shape::Target) {
                target.record(self, old);
            }
            fn fallback() -> Self {
                let empty = crate::shape::Json::Object(Vec::new());
                crate::shape::Decoder::default().record(&empty, &crate::shape::Path::Root)
            }
            #[allow(unused_variables)]
            fn walk(
                &self,
                at: &crate::shape::Path,
                _: crate::Role,
                visitor: &mut impl crate::shape::Visitor,
            ) {
                #walk
            }
            #[allow(unused_variables)]
            fn walk_mut(&mut self, at: &crate::shape::Path, visitor: crate::shape::VisitorMut) {
                #walk_mut
            }
        }
    }
}

fn record(name: &Ident, fields: &Fields) -> TokenStream {
    let Members { pattern, decode, encode, walk, walk_mut } = members(&quote!(Self), fields);
    let bind = quote!(let Self { #pattern } = self;);
    let shape = object_shape(name, &quote!(#bind #walk), &quote!(#bind #walk_mut));
    let kinds = fields.iter().filter(|field| has(&field.attrs, "flatten")).map(|field| &field.ty);
    quote! {
        #shape
        impl crate::shape::Record for #name {
            #(const KINDS: &'static [&'static str] = <#kinds as crate::shape::Record>::KINDS;)*
            fn from_members(members: &mut crate::shape::Members) -> Self {
                Self { #decode }
            }
            fn write_members(&self, old: Option<&Self>, writer: &mut crate::shape::MemberWriter) {
                #bind
                #encode
            }
        }
    }
}

fn tagged(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let name = &input.ident;
    let unknown = setting(&input.attrs, "unknown", "Linted");
    let tag = setting(&input.attrs, "tagged_by", "kind").unraw().to_string();
    let mut kinds = Vec::new();
    // Here each piece of code is the arms of a `match`.
    let mut arms = Members::default();
    for variant in data.variants.iter().filter(|variant| !has(&variant.attrs, "skip")) {
        let case = &variant.ident;
        let Members { pattern, decode, mut encode, walk, walk_mut } =
            members(&quote!(Self::#case), &variant.fields);
        if has(&variant.attrs, "untagged") {
            // The value inside reads and writes `kind` itself.
            let inner = variant.fields.iter().map(|field| &field.ty);
            arms.decode.extend(
                quote!(kind if #(<#inner as crate::shape::Record>::KINDS)*.contains(&kind) =>),
            );
        } else {
            let kind = spelling(variant);
            arms.decode.extend(quote!(#kind =>));
            encode = quote!(writer.write_kind(#tag, #kind); #encode);
            kinds.push(kind);
        }
        arms.decode.extend(quote!(Self::#case { #decode },));
        arms.encode.extend(quote!(Self::#case { #pattern } => { #encode }));
        arms.walk.extend(quote!(Self::#case { #pattern } => { #walk }));
        arms.walk_mut.extend(quote!(Self::#case { #pattern } => { #walk_mut }));
    }
    let Members { decode, encode, walk, walk_mut, .. } = arms;
    let shape = object_shape(
        name,
        &quote!(match self { #walk Self::Unknown(_) => {} }),
        &quote!(match self { #walk_mut Self::Unknown(_) => {} }),
    );
    quote! {
        #shape
        impl crate::shape::Record for #name {
            const KINDS: &'static [&'static str] = &[#(#kinds),*];
            fn from_members(members: &mut crate::shape::Members) -> Self {
                match members.kind(#tag) {
                    #decode
                    kind => {
                        let reporter = crate::shape::Unknown::#unknown;
                        Self::Unknown(members.unknown_kind(#tag, kind, Self::KINDS, reporter))
                    }
                }
            }
            fn write_members(&self, old: Option<&Self>, writer: &mut crate::shape::MemberWriter) {
                if let Some(old) = old
                    && std::mem::discriminant(old) != std::mem::discriminant(self)
                {
                    return writer.change_kind(self, old);
                }
                match self {
                    #encode
                    Self::Unknown(kind) => writer.write_kind(#tag, kind.as_str()),
                }
            }
        }
        impl #name {
            /// The values that its tag may have.
            pub const KINDS: &'static [&'static str] = <Self as crate::shape::Record>::KINDS;
        }
    }
}

fn keyword(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let name = &input.ident;
    let unknown = setting(&input.attrs, "unknown", "Linted");
    let known = data.variants.iter().filter(|variant| !has(&variant.attrs, "skip"));
    let (cases, spellings): (Vec<_>, Vec<_>) =
        known.map(|variant| (&variant.ident, spelling(variant))).unzip();
    let expected = format!("one of the strings {}", spellings.join(", "));
    quote! {
        impl crate::shape::Shape for #name {
            const EXPECTED: &'static str = #expected;
            fn decode(
                json: &crate::shape::Json,
                at: &crate::shape::Path,
                decoder: &mut crate::shape::Decoder,
            ) -> Self {
                let reporter = crate::shape::Unknown::#unknown;
                match json.as_str() {
                    #(Some(#spellings) => Self::#cases,)*
                    Some(word) => {
                        Self::Unknown(decoder.unknown_word(word, at, Self::WORDS, reporter))
                    }
                    None => decoder.mismatch(json, at),
                }
            }
            fn encode(&self, _: Option<&Self>, target: crate::shape::Target) {
                target.set(self.as_str());
            }
            fn fallback() -> Self {
                Self::Unknown(crate::Id::new(""))
            }
        }
        impl #name {
            /// Every valid spelling.
            pub const WORDS: &'static [&'static str] = &[#(#spellings),*];
            /// The spelling in a document.
            pub fn as_str(self) -> &'static str {
                match self {
                    #(Self::#cases => #spellings,)*
                    Self::Unknown(word) => word.as_str(),
                }
            }
        }
        impl std::fmt::Display for #name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }
        impl serde::Serialize for #name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }
    }
}

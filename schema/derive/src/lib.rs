//! `#[derive(Shape)]`: one declaration of a type gives its decoder and its part in the walk over
//! mentions.
//!
//! Keys are camelCase and kinds are kebab-case. The `serde` attributes that shape the JSON Schema
//! (`tag`, `default`, `flatten`, `skip`, `untagged`) are read here too, so that the schema and the
//! decoder cannot drift apart.
//!
//! - `#[shape(names = Role)]` on a member: what the ids inside it name. An `Id` or a `FieldId` must
//!   have one.
//! - `#[shape(verbatim)]` on an optional member: `null` and `""` are values, not absence.
//! - `#[shape(camel_case)]` on a variant: it is spelled as a key is. Its `serde` attribute must say
//!   so too.
//! - `#[shape(unknown = Unknown)]` on an enum: who reports a word that it lacks. The word lands in
//!   its `Unknown` variant.

use heck::{ToKebabCase, ToLowerCamelCase, ToTitleCase};
use proc_macro2::{TokenStream, TokenTree};
use quote::{format_ident, quote};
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
struct Members {
    pattern: TokenStream,
    decode: TokenStream,
    walk: TokenStream,
}

fn members(fields: &Fields) -> Members {
    let (mut pattern, mut decode, mut walk) =
        (TokenStream::new(), TokenStream::new(), TokenStream::new());
    for field in fields {
        let binding = field.ident.clone().unwrap_or_else(|| format_ident!("inner"));
        let member = field.ident.as_ref().map_or_else(|| quote!(0), |name| quote!(#name));
        pattern.extend(if field.ident.is_some() {
            quote!(#binding,)
        } else {
            quote!(0: #binding,)
        });
        if field.ident.is_none() || has(&field.attrs, "flatten") {
            decode.extend(quote!(#member: crate::shape::Record::from_members(members),));
            walk.extend(
                quote!(crate::shape::Shape::visit(#binding, at, crate::Role::Nothing, visitor);),
            );
            continue;
        }
        let key = binding.to_string().to_lower_camel_case();
        let read = ["default", "verbatim"]
            .into_iter()
            .find(|mode| has(&field.attrs, mode))
            .unwrap_or("member");
        let read = format_ident!("read_{read}");
        if holds_id(field) && !has(&field.attrs, "names") {
            let message = format!(
                "`{binding}` needs `#[shape(names = …)]`, or references and renames would miss it"
            );
            walk.extend(syn::Error::new_spanned(&binding, message).into_compile_error());
        }
        let role = setting(&field.attrs, "names", "Nothing");
        decode.extend(quote!(#member: members.#read(#key),));
        walk.extend(quote!(crate::shape::Shape::visit(#binding, &at.key(#key), crate::Role::#role, visitor);));
    }
    Members { pattern, decode, walk }
}

fn object_shape(name: &Ident, walk: &TokenStream) -> TokenStream {
    let expected = format!("an object ({})", name.to_string().to_title_case().to_lowercase());
    quote! {
        impl crate::shape::Shape for #name {
            const EXPECTED: &'static str = #expected;
            fn decode(json: &crate::shape::Json, at: &crate::shape::Path, decoder: &mut crate::shape::Decoder) -> Self {
                decoder.record(json, at)
            }
            fn fallback() -> Self {
                crate::shape::Decoder::default().record(&crate::shape::Json::Object(Vec::new()), &crate::shape::Path::Root)
            }
            #[allow(unused_variables)]
            fn walk(&self, at: &crate::shape::Path, _: crate::Role, visitor: &mut impl crate::shape::Visitor) {
                #walk
            }
        }
    }
}

fn record(name: &Ident, fields: &Fields) -> TokenStream {
    let Members { pattern, decode, walk } = members(fields);
    let shape = object_shape(name, &quote!(let Self { #pattern } = self; #walk));
    let kinds = fields.iter().filter(|field| has(&field.attrs, "flatten")).map(|field| &field.ty);
    quote! {
        #shape
        impl crate::shape::Record for #name {
            #(const KINDS: &'static [&'static str] = <#kinds as crate::shape::Record>::KINDS;)*
            fn from_members(members: &mut crate::shape::Members) -> Self {
                Self { #decode }
            }
        }
    }
}

fn tagged(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let name = &input.ident;
    let unknown = setting(&input.attrs, "unknown", "Linted");
    let (mut kinds, mut decode_arms, mut walk_arms) =
        (Vec::new(), TokenStream::new(), TokenStream::new());
    for variant in data.variants.iter().filter(|variant| !has(&variant.attrs, "skip")) {
        let Members { pattern, decode, walk } = members(&variant.fields);
        let (case, kind) = (&variant.ident, spelling(variant));
        walk_arms.extend(quote!(Self::#case { #pattern } => { #walk }));
        if has(&variant.attrs, "untagged") {
            let inner = variant.fields.iter().map(|field| &field.ty);
            decode_arms.extend(
                quote!(kind if #(<#inner as crate::shape::Record>::KINDS)*.contains(&kind) =>),
            );
        } else {
            decode_arms.extend(quote!(#kind =>));
            kinds.push(kind);
        }
        decode_arms.extend(quote!(Self::#case { #decode },));
    }
    let shape = object_shape(name, &quote!(match self { #walk_arms Self::Unknown(_) => {} }));
    quote! {
        #shape
        impl crate::shape::Record for #name {
            const KINDS: &'static [&'static str] = &[#(#kinds),*];
            fn from_members(members: &mut crate::shape::Members) -> Self {
                match members.kind() {
                    #decode_arms
                    kind => Self::Unknown(members.unknown_kind(kind, Self::KINDS, crate::shape::Unknown::#unknown)),
                }
            }
        }
        impl #name {
            /// The values that `kind` may have.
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
            fn decode(json: &crate::shape::Json, at: &crate::shape::Path, decoder: &mut crate::shape::Decoder) -> Self {
                match json.as_str() {
                    #(Some(#spellings) => Self::#cases,)*
                    Some(word) => Self::Unknown(decoder.unknown_word(word, at, Self::WORDS, crate::shape::Unknown::#unknown)),
                    None => decoder.mismatch(json, at),
                }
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

//! Keeps each compiled document in step with its type in [`axiom_schema::ir`].

/// Declares the struct from which a document is serialized, and ties it to the type that decodes
/// the document and gives its schema. A member that only one of the two has does not compile.
///
/// They are two types because the typed one owns a copy of each node, without its unknown keys.
macro_rules! document {
    (
        $(#[$meta:meta])*
        struct $name:ident for $typed:ident {
            $($(#[$member_meta:meta])* $member:ident: $member_type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(serde::Serialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name {
            $($(#[$member_meta])* $member: $member_type,)*
        }

        // The pattern has no `..`, so it must name exactly the members of the typed document.
        const _: fn($typed) = |$typed { $($member: _,)* }| ();
    };
}

pub(super) use document;

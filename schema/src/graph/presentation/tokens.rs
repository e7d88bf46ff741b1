//! The words of presentation.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::shape::Json;

/// A value that is either in the vocabulary, or kept as it was written.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Token<T> {
    Known(T),
    Foreign(Arc<Value>),
}

impl<T> Token<T> {
    pub fn known(&self) -> Option<&T> {
        if let Self::Known(known) = self { Some(known) } else { None }
    }
}

impl<T> From<T> for Token<T> {
    fn from(known: T) -> Self {
        Self::Known(known)
    }
}

/// What JSON says, if it says anything of this type.
pub(super) trait Read: Sized {
    fn read(json: &Json) -> Option<Self>;

    fn member(object: &Json, key: &str) -> Option<Self> {
        Self::read(object.member(key)?)
    }
}

impl<T: Read> Read for Token<T> {
    fn read(json: &Json) -> Option<Self> {
        Some(T::read(json).map_or_else(|| Self::Foreign(json.to_value().into()), Self::Known))
    }
}

impl Read for bool {
    fn read(json: &Json) -> Option<Self> {
        if let Json::Bool(flag) = json { Some(*flag) } else { None }
    }
}

impl Read for Box<str> {
    fn read(json: &Json) -> Option<Self> {
        json.as_str().map(Self::from)
    }
}

macro_rules! vocabulary {
    ($(
        $(#[$meta:meta])*
        $name:ident { $($case:ident $word:literal),* $(; $alias:literal = $meant:ident)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $case),*
        }

        impl $name {
            /// Every spelling, an alias last.
            pub const WORDS: &[&str] = &[$($word,)* $($alias)?];

            pub fn as_str(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl Read for $name {
            fn read(json: &Json) -> Option<Self> {
                match json.as_str()? {
                    $($word => Some(Self::$case),)*
                    $($alias => Some(Self::$meant),)?
                    _ => None,
                }
            }
        }
    )*};
}

vocabulary! {
    /// What a node's colour says.
    Role {
        Primary "primary", Secondary "secondary", Tertiary "tertiary", Destructive "destructive",
        Success "success", Warning "warning", Informational "informational", Muted "muted";
        "danger" = Destructive
    }
    Emphasis { Subtle "subtle", Normal "normal", Strong "strong" }
    Density {
        Compact "compact", Comfortable "comfortable", Spacious "spacious"; "normal" = Comfortable
    }
    TextRole {
        Body "body", Caption "caption", Label "label", Heading "heading", Title "title",
        Display "display"
    }
    /// What a node is for.
    UxRole {
        PrimaryAction "primary-action", SecondaryAction "secondary-action",
        DestructiveAction "destructive-action", NavigationAction "navigation-action",
        FormSection "form-section", ActionGroup "action-group", NavigationGroup "navigation-group",
        EmptyState "empty-state", ErrorState "error-state", WarningState "warning-state",
        SuccessState "success-state", InformationalState "informational-state", Toolbar "toolbar",
        Sidebar "sidebar", ContentRegion "content-region", HeaderRegion "header-region",
        FooterRegion "footer-region"
    }
    Surface {
        Transparent "transparent", Base "base", Subtle "subtle", Raised "raised", Inset "inset"
    }
    Treatment { Plain "plain", Badge "badge", Pill "pill" }
    Icon {
        Add "add", Delete "delete", Edit "edit", Save "save", Close "close", Warning "warning",
        Success "success", Error "error", Information "information",
        NavigationBack "navigation-back", NavigationForward "navigation-forward", Menu "menu",
        Search "search", Refresh "refresh", Settings "settings", More "more"
    }
    Control {
        Default "default", Switch "switch", Checkbox "checkbox", RadioGroup "radio-group",
        Select "select", Multiline "multiline", Stepper "stepper"
    }
    Spacing {
        None "none", Xsmall "xsmall", Small "small", Medium "medium", Large "large", Xlarge "xlarge"
    }
    /// A width that the theme fixes, ordered from the least.
    Bounded { Narrow "narrow", Medium "medium", Wide "wide" }
    Size {
        Fit "fit", Fill "fill", Content "content", Narrow "narrow", Medium "medium", Wide "wide"
    }
    LayoutKind { Vertical "vertical", Horizontal "horizontal", Grid "grid", Stack "stack" }
    Align { Start "start", Center "center", End "end", Stretch "stretch" }
    Justify { Start "start", Center "center", End "end", Stretch "stretch", Between "between" }
    FormatKind {
        Text "text", Number "number", Currency "currency", Percentage "percentage",
        Boolean "boolean", Date "date", Datetime "datetime"
    }
}

/// A place in the outline of a page. Any number is a level here; validation allows 1 to 6.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HeadingLevel {
    None,
    #[serde(untagged)]
    Level(serde_json::Number),
}

impl Read for HeadingLevel {
    fn read(json: &Json) -> Option<Self> {
        match json {
            Json::Number(level) => Some(Self::Level(level.clone())),
            _ => (json.as_str()? == "none").then_some(Self::None),
        }
    }
}

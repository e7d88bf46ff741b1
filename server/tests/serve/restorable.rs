//! What commits can be exported, imported and restarted.

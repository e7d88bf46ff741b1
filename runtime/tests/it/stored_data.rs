//! What may enter the authority, and what it may store.

//! Learning from the system which included files were touched, so that a request need not ask about
//! each of them.
//!
//! Only notification that is queued before the writer's own call returns will do: then a request
//! that is sent after an edit finds that edit's event. Linux has that for local file systems.

#[cfg(target_os = "linux")]
mod linux;

#[cfg(target_os = "linux")]
pub(super) use linux::Notifier;

#[cfg(not(target_os = "linux"))]
pub(super) enum Notifier {}

#[cfg(not(target_os = "linux"))]
impl Notifier {
    pub(super) fn new() -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    pub(super) fn watch(&mut self, _: &super::IncludedFiles) -> std::io::Result<()> {
        match *self {}
    }

    pub(super) fn touched(
        &mut self,
        _: &axiom_agent_api::Includes,
    ) -> Option<Vec<(axiom_schema::Id, std::path::PathBuf)>> {
        match *self {}
    }
}

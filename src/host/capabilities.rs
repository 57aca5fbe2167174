use rustix::thread::{capabilities, set_capabilities};

/// Makes the permitted capabilities effective, for this thread and those that it starts.
///
/// The image's binary has file capabilities that are permitted only: with effective ones, the
/// kernel would not run it at all in a container that was not granted every one of them.
pub fn raise_capabilities() {
    let raised = capabilities(None).and_then(|mut sets| {
        sets.effective = sets.permitted;
        set_capabilities(None, sets)
    });
    if let Err(error) = raised {
        log::debug!("cannot raise the permitted capabilities: {error}");
    }
}

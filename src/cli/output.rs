//! Writes what commands print. A reader that has gone away, such as `head`, is no error.

use std::{
    fmt::Display,
    fs::File,
    io::{ErrorKind, Write, stdout},
    path::Path,
};

use super::Exit;

/// Prints one line of a running commentary.
pub(super) fn print(line: impl Display) {
    writeln!(stdout(), "{line}").ok();
}

/// Writes a command's whole result to a new file, or else to standard output.
pub(super) fn emit(text: impl Display, file: Option<&Path>) -> Result<(), Exit> {
    let text = text.to_string();
    let written = match file {
        Some(path) => File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())),
        None => stdout().write_all(text.as_bytes()),
    };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let target = file.unwrap_or(Path::new("standard output")).display();
            Err(Exit::Output.because(format_args!("cannot write {target}: {error}")))
        }
        _ => Ok(()),
    }
}

//! Writes what commands print. A reader that has gone away, such as `head`, is no error.

use std::{
    fmt::Display,
    fs::File,
    io::{ErrorKind, Write, stdout},
    path::Path,
};

use vector_gcp_telemetry::scrub;

use super::exit::Exit;

/// Prints one line of a running commentary.
pub(super) fn print(line: impl Display) {
    print_data(scrub(line));
}

/// Prints a line that must stay exactly as it is.
pub(super) fn print_data(line: impl Display) {
    writeln!(stdout(), "{line}").ok();
}

/// Writes a command's whole result to a new file, or else to standard output.
pub(super) fn emit(text: impl Display, file: Option<&Path>) -> Result<(), Exit> {
    let text = scrub(text);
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

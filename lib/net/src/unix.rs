//! The file of a Unix socket, which the kernel leaves behind when the socket closes.

use std::{
    fs::{self, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use socket2::{Domain, SockAddr, Socket, Type};

/// Dropping it removes the file, unless another has taken its place.
pub(crate) struct SocketFile {
    path: PathBuf,
    made: Metadata,
}

impl SocketFile {
    /// Binds `socket`, in place of one that a killed process has left at `path`. Any other file,
    /// and a socket that is in use, is an error.
    pub fn bind(socket: &Socket, path: &Path) -> io::Result<Self> {
        let address = SockAddr::unix(path)?;
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        // A socket of the other type gives another error, so a listener sees no connection.
        let probe = || Socket::new(Domain::UNIX, Type::DGRAM, None)?.connect(&address);
        if is_socket && probe().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
            fs::remove_file(path)?;
        }
        socket.bind(&address)?;
        Ok(Self { path: path.into(), made: fs::symlink_metadata(path)? })
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        fs::set_permissions(&self.path, Permissions::from_mode(mode))
    }

    /// What the umask gave it.
    pub fn first_mode(&self) -> u32 {
        self.made.mode() & 0o777
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        if fs::symlink_metadata(&self.path)
            .is_ok_and(|file| identity(&file) == identity(&self.made))
        {
            fs::remove_file(&self.path).ok();
        }
    }
}

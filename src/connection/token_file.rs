//! A bearer token in a file. kube would send the file's last line break along with it.

use std::time::Duration;

use http::{HeaderName, HeaderValue, header::AUTHORIZATION};
use kube::config::AuthInfo;
use tokio::time::Instant;
use tower::BoxError;

/// The kubelet replaces a Pod's token while the Pod runs.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(50);

#[derive(Clone)]
pub struct TokenFile {
    path: String,
    value: HeaderValue,
    read_at: Instant,
}

impl TokenFile {
    /// Takes the file out of `user`, if that is how the user logs in.
    pub fn take_from(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        let has_password = user.username.is_some() && user.password.is_some();
        let is_overridden = has_password || user.auth_provider.is_some();
        let Some(path) = user.token_file.take_if(|_| !is_overridden) else { return Ok(None) };
        let value = match read(&path) {
            // As in kubectl, `token` is used only if the file cannot be read.
            Err(_) if user.token.is_some() => return Ok(None),
            value => value.map_err(|why| format!("token file {path}: {why}"))?,
        };
        (user.token, user.exec) = (None, None);
        Ok(Some(Self { path, value, read_at: Instant::now() }))
    }

    pub fn header(&mut self) -> (HeaderName, HeaderValue) {
        if self.read_at.elapsed() > READ_AGAIN_AFTER {
            // The file may have been removed since the start, to keep others from reading it.
            self.value = read(&self.path).unwrap_or_else(|_| self.value.clone());
            self.read_at = Instant::now();
        }
        (AUTHORIZATION, self.value.clone())
    }
}

fn read(path: &str) -> Result<HeaderValue, BoxError> {
    let token = std::fs::read_to_string(path)?;
    let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut value = value.map_err(|_| "expected one line of text")?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_new_token_is_picked_up_and_the_last_one_outlives_its_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first\n").unwrap();
        let token_file = Some(file.path().display().to_string());
        let mut user = AuthInfo { token_file, ..AuthInfo::default() };
        let mut token = TokenFile::take_from(&mut user).unwrap().unwrap();
        assert_eq!(token.header().1, "Bearer first");

        std::fs::write(&file, "second\n").unwrap();
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(token.header().1, "Bearer second");

        drop(file);
        tokio::time::advance(Duration::from_secs(60)).await;
        assert_eq!(token.header().1, "Bearer second");
    }
}

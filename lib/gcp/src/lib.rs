//! Credentials, connections and calls to Google Cloud APIs.

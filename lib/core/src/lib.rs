//! Events, acknowledgements, templates and codecs.

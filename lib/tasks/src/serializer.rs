//! The user's closures, as the framework calls them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use prost::Message;
use vector_gcp_sink::{RecordError, Serialized, Serializer};

use crate::{Headers, Task, TaskId, wire};

pub(crate) type MakeTask<T> = Arc<dyn Fn(&T) -> Result<Option<Task>, RecordError> + Send + Sync>;
pub(crate) type ExtractId<T> = Arc<dyn Fn(&T) -> Result<String, RecordError> + Send + Sync>;

pub(crate) struct TaskSerializer<T> {
    pub make_task: MakeTask<T>,
    pub extract_id: Option<ExtractId<T>>,
    pub common_headers: Headers,
}

impl<T: 'static> Serializer<T> for TaskSerializer<T> {
    type Scratch = ();

    fn serialize(
        &self,
        record: &T,
        (): &mut (),
        out: &mut Vec<u8>,
        _key: &mut String,
    ) -> Result<Serialized, RecordError> {
        let Some(mut task) = (self.make_task)(record)? else { return Ok(Serialized::Skipped) };
        if let Some(extract_id) = &self.extract_id {
            let value = Some(extract_id(record)?).filter(|value| !value.is_empty());
            task.id =
                Some(TaskId::of(value.ok_or_else(|| RecordError::new("the task id is empty"))?));
        }
        // Any past time means now, and protobuf cannot express the distant past.
        task.schedule_time = task.schedule_time.map(|time| time.max(DateTime::UNIX_EPOCH));
        let checked = task.check(&self.common_headers, Utc::now());
        wire::encode(task).encode(out)?;
        Ok(checked.map_or_else(
            |breach| Serialized::OverLimit(breach.to_string()),
            |()| Serialized::Ready,
        ))
    }
}

impl<T> Clone for TaskSerializer<T> {
    fn clone(&self) -> Self {
        Self {
            make_task: Arc::clone(&self.make_task),
            extract_id: self.extract_id.clone(),
            common_headers: self.common_headers.clone(),
        }
    }
}

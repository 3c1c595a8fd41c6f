//! What each method requires and does, whichever protocol carried it.

use chrono::Utc;

use crate::{
    Call, Code, Message, Status, Stored, Topic, names,
    pubsub::{self, MAX_MESSAGES},
    state::Shared,
    status::require,
    tasks,
    wire::{Reply, Request},
};

/// Applies the rules that need no state.
pub(crate) fn check(call: &mut Call, request: Request) -> Result<Request, Status> {
    if call.method.is_cloud_tasks() {
        names::check_queue(&call.resource)?;
    } else {
        names::check_topic(&call.resource)?;
    }
    match &request {
        Request::Publish => check_publish(call)?,
        Request::CreateTopic(topic) => pubsub::check_settings(topic)?,
        Request::CreateTask { task, .. } => {
            call.task = Some(tasks::check(&call.resource, task, Utc::now())?)
        }
        Request::GetTopic | Request::TestPermissions(_) => {}
    }
    Ok(request)
}

/// Carries out a call that passed [`check`].
pub(crate) fn serve(shared: &Shared, call: Call, request: Request) -> Result<Reply, Status> {
    let settings = &shared.settings;
    let mut state = shared.lock();
    match request {
        Request::Publish => {
            let ids = state.topics.publish(&call.resource, call.message_count)?;
            for (mut message, id) in call.messages.into_iter().zip(ids.clone()) {
                message.id = id.to_string();
                settings.observe(Stored::Message(&message));
                if settings.keeps() {
                    state.messages.push(message);
                }
            }
            Ok(Reply::MessageIds(ids))
        }
        Request::CreateTopic(topic) => {
            state.topics.create(&topic)?;
            settings.observe(Stored::Topic(&Topic::from_proto((*topic).clone())));
            Ok(Reply::Topic(topic))
        }
        Request::GetTopic => Ok(Reply::Topic(Box::new(state.topics.get(&call.resource)?))),
        Request::TestPermissions(mut permissions) => {
            let exists = if call.method.is_cloud_tasks() {
                state.queues.exists(&call.resource)
            } else {
                state.topics.get(&call.resource).is_ok()
            };
            permissions
                .retain(|permission| exists && state.access.permissions.contains(permission));
            Ok(Reply::Permissions(permissions))
        }
        Request::CreateTask { mut task, full_view } => {
            task.name = state.queues.enqueue(&call.resource, &task.name, settings.keeps())?;
            if let Some(mut stored) = call.task {
                stored.name.clone_from(&task.name);
                settings.observe(Stored::Task(&stored));
                if settings.keeps() {
                    state.tasks.push(stored);
                }
            }
            tasks::fill_reply(&mut task, full_view);
            Ok(Reply::Task(task))
        }
    }
}

fn check_publish(call: &Call) -> Result<(), Status> {
    let count = call.message_count;
    require!(
        (1..=MAX_MESSAGES).contains(&count),
        "The request has {count} messages, and must have 1 to {MAX_MESSAGES}."
    );
    call.messages.iter().try_for_each(Message::check)?;
    if call.mixes_keys() {
        return Err(Status::new(
            Code::FailedPrecondition,
            "The messages of one request must share one ordering key. [code=539b]",
        ));
    }
    Ok(())
}

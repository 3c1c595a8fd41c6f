//! Encodes REST replies and errors.

use std::ops::Range;

use http::StatusCode;
use serde_json::{Value, json};

use crate::{
    Detail, Status,
    proto::{
        pubsub::Topic,
        tasks::{Task, http_request::AuthorizationHeader, task::MessageType},
    },
    wire::{Reply, Response, response},
};

const CONTENT_TYPE: &str = "application/json; charset=UTF-8";

pub fn reply(reply: Reply) -> Response {
    let body = match reply {
        Reply::MessageIds(ids) => message_ids(ids),
        Reply::Topic(settings) => render(topic(&settings)),
        Reply::Permissions(permissions) => render(json!({ "permissions": permissions })),
        Reply::Task(created) => render(task(&created)),
    };
    response(StatusCode::OK, CONTENT_TYPE, body)
}

pub fn refusal(status: &Status) -> Response {
    let details: Vec<_> = status.details.iter().map(detail).collect();
    let error = json!({ "error": {
        "code": status.code.http().as_u16(),
        "message": status.message,
        "status": status.code.name(),
        "details": details,
    }});
    response(status.code.http(), CONTENT_TYPE, render(error))
}

fn detail(detail: &Detail) -> Value {
    let mut value = match detail {
        Detail::ErrorInfo { domain, reason } => json!({ "domain": domain, "reason": reason }),
        Detail::RetryInfo(delay) => json!({ "retryDelay": format!("{}s", delay.as_secs_f64()) }),
        Detail::BadRequest(field) => json!({ "fieldViolations": [{ "field": field }] }),
    };
    value["@type"] = detail.type_url().into();
    value
}

/// Written by hand, since a `Value` would allocate a string for each id.
fn message_ids(ids: Range<u64>) -> String {
    let mut body = String::from(r#"{"messageIds":["#);
    let mut digits = itoa::Buffer::new();
    for id in ids.clone() {
        body.extend([if id == ids.start { "\"" } else { ",\"" }, digits.format(id), "\""]);
    }
    body + "]}"
}

fn topic(topic: &Topic) -> Value {
    json!({
        "name": topic.name,
        "labels": topic.labels,
        "kmsKeyName": topic.kms_key_name,
        "messageRetentionDuration": topic.message_retention_duration.map(|time| time.to_string()),
        "messageStoragePolicy": topic.message_storage_policy.as_ref().map(|policy| json!({
            "allowedPersistenceRegions": policy.allowed_persistence_regions,
            "enforceInTransit": policy.enforce_in_transit,
        })),
    })
}

fn task(task: &Task) -> Value {
    let mut value = json!({
        "name": task.name,
        "scheduleTime": task.schedule_time.map(|time| time.to_string()),
        "createTime": task.create_time.map(|time| time.to_string()),
        "dispatchDeadline": task.dispatch_deadline.map(|time| time.to_string()),
        "view": task.view().as_str_name(),
    });
    match &task.message_type {
        Some(MessageType::HttpRequest(request)) => {
            let http = &mut value["httpRequest"];
            *http = json!({
                "url": request.url,
                "httpMethod": request.http_method().as_str_name(),
                "headers": request.headers,
                "body": base64_simd::STANDARD.encode_to_string(&request.body),
            });
            match &request.authorization_header {
                Some(AuthorizationHeader::OidcToken(token)) => {
                    http["oidcToken"] = json!({
                        "serviceAccountEmail": token.service_account_email,
                        "audience": token.audience,
                    });
                }
                Some(AuthorizationHeader::OauthToken(token)) => {
                    http["oauthToken"] = json!({
                        "serviceAccountEmail": token.service_account_email,
                        "scope": token.scope,
                    });
                }
                None => {}
            }
        }
        Some(MessageType::AppEngineHttpRequest(request)) => {
            value["appEngineHttpRequest"] = json!({
                "relativeUri": request.relative_uri,
                "httpMethod": request.http_method().as_str_name(),
                "headers": request.headers,
                "body": base64_simd::STANDARD.encode_to_string(&request.body),
                "appEngineRouting": request.app_engine_routing.as_ref().map(|routing| json!({
                    "service": routing.service,
                    "version": routing.version,
                    "instance": routing.instance,
                })),
            });
        }
        None => {}
    }
    value
}

fn render(mut value: Value) -> String {
    omit_defaults(&mut value);
    value.to_string()
}

/// Google leaves out fields that hold their default, and clients have to cope with that.
fn omit_defaults(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|name, field| {
        // The entries of a map are data, and stay even when empty.
        if name != "labels" && name != "headers" {
            omit_defaults(field);
        }
        match field {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            Value::Bool(true) | Value::Number(_) => true,
        }
    });
}

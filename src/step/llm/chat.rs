//! Chat completions, in batches that run at once and are halved when a reply cannot be used.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use reqwest::{Method, StatusCode, Url};
use serde_json::{Value, json};

use super::Llm;
use super::answers::Answers;
use super::task::{Finding, Record, Task};
use crate::http::{self, Fault, Reply, Service};
use crate::names::printable;
use crate::parallel::at_once;
use crate::{Error, Result};

/// A slow model sends nothing until it has finished.
const PATIENCE: Duration = Duration::from_secs(600);

/// A token is at least a byte, and on the whole about four. Two is on the safe side for JSON in any script.
const BYTES_PER_TOKEN: usize = 2;

/// The options that some services refuse, by the word that their refusal has.
const DISPENSABLE: [&str; 3] = ["temperature", "max_completion_tokens", "response_format"];

pub enum Failure {
    /// Of the job or of this machine, which no fallback is for.
    Own(Error),
    Service(Error),
    /// The model gives no usable reply even for this record alone.
    Record(Record, String),
}

#[derive(Default)]
struct Tokens {
    used: usize,
    /// The most that the requests under way can use.
    reserved: usize,
}

pub struct Chat<'a> {
    llm: &'a Llm,
    task: &'a Task,
    service: Service,
    url: Url,
    tokens: Mutex<Tokens>,
    released: Condvar,
    refused: [AtomicBool; DISPENSABLE.len()],
}

impl<'a> Chat<'a> {
    pub fn new(llm: &'a Llm, task: &'a Task) -> Result<Self> {
        let base = http::address(&llm.base_url)?;
        let service =
            Service::new(&http::shown(&base), Duration::ZERO, llm.api_key.iter().chain(&http::secrets_in(&base)))?;
        let url =
            if base.path().ends_with("/chat/completions") { base } else { http::below(&base, ["chat", "completions"]) };
        Ok(Self {
            llm,
            task,
            service,
            url,
            tokens: Mutex::default(),
            released: Condvar::new(),
            refused: Default::default(),
        })
    }

    /// Returns the tokens that it used.
    pub fn ask_all(self, records: &[&Record], answers: &mut Answers) -> Result<usize, Failure> {
        let (batches, answers): (Vec<_>, _) = (records.chunks(self.llm.batch_rows).collect(), Mutex::new(answers));
        // The first goes alone, so that a bad key or a refused option costs one request.
        let (first, rest) = batches.split_at(batches.len().min(1));
        for batches in [first, rest] {
            at_once(batches, self.llm.concurrency.into(), |batch| self.ask(batch, &answers))?;
        }
        Ok(self.tokens.into_inner().unwrap_or_else(PoisonError::into_inner).used)
    }

    fn ask(&self, records: &[&Record], answers: &Mutex<&mut Answers>) -> Result<(), Failure> {
        let choice = self.complete(&self.task.message(records))?;
        match (self.findings(&choice, records.len()), records) {
            (Ok(mut findings), _) => {
                findings
                    .iter_mut()
                    .flatten()
                    .for_each(|finding| finding.reason = self.service.conceal(&finding.reason));
                answers.lock().unwrap_or_else(PoisonError::into_inner).add(records, findings).map_err(Failure::Own)
            }
            (Err(problem), [only]) => Err(Failure::Record((*only).clone(), self.service.conceal(&problem))),
            (Err(_), _) => records.chunks(records.len().div_ceil(2)).try_for_each(|half| self.ask(half, answers)),
        }
    }

    fn findings(&self, choice: &Value, records: usize) -> Result<Vec<Vec<Finding>>, String> {
        match (
            choice["finish_reason"].as_str(),
            choice["message"]["refusal"].as_str().filter(|refusal| !refusal.is_empty()),
        ) {
            (_, Some(refusal)) => Err(format!("refuses the row: {}", printable(refusal, 200))),
            (Some("content_filter"), _) => Err("refuses the row, by its content filter".to_owned()),
            (Some("length"), _) => Err("was cut off; raise `reply_tokens`".to_owned()),
            _ => {
                let content = choice["message"]["content"].as_str().unwrap_or_default();
                self.task
                    .read(content, records)
                    .map_err(|problem| format!("gave a reply that cannot be used: {problem}"))
            }
        }
    }

    /// The reply's first choice.
    fn complete(&self, message: &str) -> Result<Value, Failure> {
        let sent_tokens = (self.task.prompt.len() + message.len()) / BYTES_PER_TOKEN;
        let reply_tokens = self.reserve(sent_tokens)?;
        let reply = self.service.retry(|| {
            let is_refused = self.refused.each_ref().map(|refused| refused.load(Relaxed));
            let request = self.service.request(Method::POST, &self.url).timeout(PATIENCE).json(&self.body(
                message,
                reply_tokens,
                is_refused,
            ));
            let reply = self.service.fetch(http::with_key(request, self.llm.api_key.as_ref()))?;
            Some(reply.json())
                .filter(|json| reply.status.is_success() && json["choices"][0].is_object())
                .ok_or_else(|| self.fault(&reply, is_refused))
        });
        let stated = |reply: &Value| reply["usage"]["total_tokens"].as_u64().map(|tokens| tokens as usize);
        let guessed = |reply: &Value| sent_tokens + reply["choices"].to_string().len() / BYTES_PER_TOKEN;
        let mut tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        tokens.reserved -= sent_tokens + reply_tokens;
        tokens.used += reply.as_ref().map_or(0, |reply| stated(reply).unwrap_or_else(|| guessed(reply)));
        self.released.notify_all();
        let choice = reply.map_err(Failure::Service)?["choices"][0].take();
        if choice["finish_reason"] == "length" && reply_tokens < self.llm.reply_tokens {
            return Err(self.at_ceiling(tokens.used));
        }
        Ok(choice)
    }

    fn at_ceiling(&self, used: usize) -> Failure {
        let problem = format!(
            "the answers would pass `max_tokens: {}`, of which {used} are used",
            self.llm.max_tokens.unwrap_or_default()
        );
        Failure::Own(
            Error::data(problem).remedy("raise it, or run again: the answers so far are kept").about("max_tokens"),
        )
    }

    /// Returns how long the reply may be. Near the ceiling, requests go one by one.
    fn reserve(&self, sent_tokens: usize) -> Result<usize, Failure> {
        let (ceiling, wanted) =
            (self.llm.max_tokens.unwrap_or(usize::MAX), self.llm.reply_tokens.min(u32::MAX as usize));
        let room = |tokens: &Tokens| ceiling.saturating_sub(tokens.used + tokens.reserved + sent_tokens);
        let tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tokens = self
            .released
            .wait_while(tokens, |tokens| tokens.reserved > 0 && room(tokens) < wanted)
            .unwrap_or_else(PoisonError::into_inner);
        let granted = room(&tokens).min(wanted);
        if granted == 0 {
            return Err(self.at_ceiling(tokens.used));
        }
        tokens.reserved += sent_tokens + granted;
        Ok(granted)
    }

    fn body(
        &self,
        message: &str,
        reply_tokens: usize,
        [no_temperature, no_completion_tokens, no_schema]: [bool; 3],
    ) -> Value {
        let messages =
            [json!({ "role": "system", "content": self.task.prompt }), json!({ "role": "user", "content": message })];
        let strict = json!({ "type": "json_schema", "json_schema": { "name": "findings", "strict": true, "schema": self.task.schema } });
        let format = if no_schema { json!({ "type": "json_object" }) } else { strict };
        let mut body = json!({ "model": self.llm.model, "messages": messages, "response_format": format });
        body[if no_completion_tokens { "max_tokens" } else { "max_completion_tokens" }] = reply_tokens.into();
        if !no_temperature {
            body["temperature"] = 0.into();
        }
        body
    }

    fn fault(&self, reply: &Reply, was_refused: [bool; 3]) -> Fault {
        let is_named = |at: &usize| {
            !was_refused[*at]
                && (reply.text.contains(DISPENSABLE[*at]) || *at == 2 && reply.text.contains("json_schema"))
        };
        match (reply.status, (0..DISPENSABLE.len()).find(is_named)) {
            (status, _) if status == StatusCode::PAYMENT_REQUIRED || reply.text.contains("insufficient_quota") => self
                .service
                .refusal(&format!("the account has no credit: {}", reply.summary()))
                .remedy("add credit, or name a `fallback`")
                .into(),
            (StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY, Some(at)) => {
                self.refused[at].store(true, Relaxed);
                Fault::Passing(reply.summary(), Some(Duration::ZERO))
            }
            (status, _) if status.is_success() || status == StatusCode::CONFLICT => reply.passing(),
            _ => self
                .service
                .fault(reply, "check `base_url` and `model`; if the request is too long, lower `batch_rows`"),
        }
    }
}

//! A client for a bucket, with each cloud's usual credentials.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use ini::{Ini, ParseOption};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Aws};
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::{BackoffConfig, ClientConfigKey as Client, ObjectStore, RetryConfig, StaticCredentialProvider};

use crate::{Error, Result};

/// By the start of their addresses, as in `s3://bucket`.
static BUCKETS: LazyLock<Mutex<HashMap<String, Arc<dyn ObjectStore>>>> = LazyLock::new(Mutex::default);

/// For a whole request, which moves one part of an object at most.
const TIMEOUT: &str = "5m";

pub fn open(scheme: &str, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    let (address, mut buckets) =
        (format!("{scheme}://{bucket}"), BUCKETS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(store) = buckets.get(&address) {
        return Ok(store.clone());
    }
    let backoff = BackoffConfig { init_backoff: Duration::from_millis(200), ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: 4, retry_timeout: Duration::from_secs(60) };
    let store: object_store::Result<Arc<dyn ObjectStore>> = match scheme {
        "gs" => google().with_bucket_name(bucket).with_retry(retry).build().map(|store| Arc::new(store) as _),
        _ => amazon()?.with_bucket_name(bucket).with_retry(retry).build().map(|store| Arc::new(store) as _),
    };
    let store = store.map_err(|cause| {
        Error::job(format!("the credentials for {address} cannot be used: {cause}"))
            .remedy("check the cloud's variables and files")
    })?;
    buckets.insert(address, store.clone());
    Ok(store)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn google() -> GoogleCloudStorageBuilder {
    let mut builder = GoogleCloudStorageBuilder::from_env().with_config(Google::Client(Client::Timeout), TIMEOUT);
    if let Some(emulator) = variable("STORAGE_EMULATOR_HOST") {
        // Told only to skip signatures, the library would still look for credentials in order to write.
        let nobody = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
        builder = builder.with_config(Google::BaseUrl, emulator).with_credentials(Arc::new(nobody));
    }
    builder.with_config(Google::Client(Client::AllowHttp), "true")
}

/// The environment wins over the profile. With keys in neither, the machine's own role serves.
fn amazon() -> Result<AmazonS3Builder> {
    let mut builder =
        AmazonS3Builder::from_env().with_allow_http(true).with_config(Aws::Client(Client::Timeout), TIMEOUT);
    let chosen = variable("AWS_PROFILE");
    let profile = profile(chosen.as_deref().unwrap_or("default"));
    let has = |builder: &AmazonS3Builder, keys: &[Aws]| keys.iter().any(|key| builder.get_config_value(key).is_some());
    let has_keys = has(&builder, &[Aws::AccessKeyId]);
    let settings = [
        ("aws_access_key_id", Aws::AccessKeyId, has_keys),
        ("aws_secret_access_key", Aws::SecretAccessKey, has_keys),
        ("aws_session_token", Aws::Token, has_keys),
        ("region", Aws::Region, has(&builder, &[Aws::Region])),
        ("endpoint_url", Aws::Endpoint, has(&builder, &[Aws::Endpoint, Aws::S3Endpoint])),
    ];
    for (name, key, is_set) in settings {
        if let Some(value) = profile.get(name).filter(|_| !is_set) {
            builder = builder.with_config(key, value);
        }
    }
    let roles = [Aws::WebIdentityTokenFile, Aws::ContainerCredentialsRelativeUri, Aws::ContainerCredentialsFullUri];
    let is_anonymous = variable("AWS_SKIP_SIGNATURE").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let signs_in = ["role_arn", "sso_session", "sso_start_url", "credential_process"]
        .iter()
        .any(|name| profile.contains_key(*name));
    let has_no_role = chosen.is_some()
        || variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if has_keys || is_anonymous || has(&builder, &roles) {
        Ok(builder)
    } else if signs_in {
        Err(Error::job("the AWS profile signs in by a role, SSO or a program, which Onefold cannot do")
            .remedy("run eval \"$(aws configure export-credentials --format env)\" first"))
    } else if has_no_role && !has(&builder, &[Aws::AccessKeyId]) {
        Err(Error::job("there are no AWS keys")
            .remedy("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or check AWS_PROFILE"))
    } else {
        Ok(builder)
    }
}

/// A profile's settings, from both of AWS's files.
fn profile(name: &str) -> HashMap<String, String> {
    let files = [
        ("AWS_CONFIG_FILE", "config", if name == "default" { name.to_owned() } else { format!("profile {name}") }),
        ("AWS_SHARED_CREDENTIALS_FILE", "credentials", name.to_owned()),
    ];
    let read = |(moved, usual, section): (&str, &str, String)| {
        let path =
            variable(moved).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".aws").join(usual)))?;
        let file =
            Ini::load_from_file_opt(path, ParseOption { enabled_escape: false, ..ParseOption::default() }).ok()?;
        Some(
            file.section(Some(section))?
                .iter()
                .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
                .collect::<Vec<_>>(),
        )
    };
    files.into_iter().filter_map(read).flatten().collect()
}

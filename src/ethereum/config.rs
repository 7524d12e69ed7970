//! A network from the `config.yaml` that its consensus clients run with.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser};

use super::network::{Fork, NEVER, Network, Schedule};
use crate::{
    formats::strip_bom,
    protocol::{Digest, Escaped},
};

/// Why a consensus configuration cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum ConfigError {
    #[error("it is not UTF-8 text; save it as UTF-8")]
    NotText,
    #[error("it is not valid YAML: {}", Escaped(.cause))]
    Yaml { cause: String },
    #[error("it sets no {key}, which a consensus config.yaml does")]
    Missing { key: String },
    #[error("line {line}: {} is set for the second time", Escaped(.key))]
    Repeated { key: String, line: usize },
    #[error("line {line}: {key} must be {expected}")]
    Value { key: String, line: usize, expected: &'static str },
    #[error("{key} is earlier than the fork before it, or that fork is not scheduled")]
    ForkOrder { key: String },
    #[error(
        "it is not of a built-in network, so its genesis validators root must be given too; a beacon node shows it at \
         /eth/v1/beacon/genesis"
    )]
    NoGenesisRoot,
}

impl Network {
    /// Reads a consensus `config.yaml`. That file lacks the genesis validators root, which may be left out only if the
    /// genesis fork version is that of a built-in network. Forks after Gloas are skipped.
    pub fn from_config(yaml: &[u8], genesis_validators_root: Option<Digest>) -> Result<Self, ConfigError> {
        let text = str::from_utf8(strip_bom(yaml)).map_err(|_| ConfigError::NotText)?;
        let settings = Settings::parse(text)?;
        let slots_per_epoch = settings.require("PRESET_BASE", "mainnet or gnosis", slots_per_epoch)?;

        let mut epochs = [0; Fork::ALL.len()];
        let mut versions = [0; Fork::ALL.len()];
        for (number, fork) in Fork::ALL.into_iter().enumerate() {
            let name = format!("{fork:?}").to_uppercase();
            if fork != Fork::Genesis {
                let key = format!("{name}_FORK_EPOCH");
                epochs[number] = settings.get(&key, "a whole number", |text| text.parse().ok())?.unwrap_or(NEVER);
                if epochs[number] < epochs[number - 1] {
                    return Err(ConfigError::ForkOrder { key });
                }
            }
            if epochs[number] != NEVER {
                versions[number] = settings.require(&format!("{name}_FORK_VERSION"), "0x and 8 hex digits", version)?;
            }
        }

        let genesis_validators_root = genesis_validators_root
            .or_else(|| built_in_root(versions[Fork::Genesis as usize]))
            .ok_or(ConfigError::NoGenesisRoot)?;
        Ok(Self::Configured(Schedule { genesis_validators_root, slots_per_epoch, epochs, versions }))
    }
}

/// Both presets have committees of 512 seats that serve 8,192 slots. The `minimal` preset has neither.
fn slots_per_epoch(preset: &str) -> Option<u64> {
    match preset {
        "mainnet" => Some(32),
        "gnosis" => Some(16),
        _ => None,
    }
}

/// Without `0x`, eight digits could be a decimal number that a YAML tool has made of the version.
fn version(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("0x")?;
    const_hex::decode_to_array(digits).ok().map(u32::from_be_bytes)
}

fn built_in_root(genesis_version: u32) -> Option<Digest> {
    let mut schedules = Network::BUILT_IN.iter().map(Network::schedule);
    let same = schedules.find(|schedule| schedule.versions[Fork::Genesis as usize] == genesis_version)?;
    Some(same.genesis_validators_root)
}

struct Setting {
    /// As it was typed, since YAML's own types would turn a version into a number. Empty unless it is a scalar.
    text: String,
    line: usize,
}

/// The keys of the outermost mapping.
struct Settings(BTreeMap<String, Setting>);

impl Settings {
    fn parse(yaml: &str) -> Result<Self, ConfigError> {
        let mut settings = BTreeMap::new();
        let mut depth = 0;
        let mut open_key: Option<String> = None;
        for event in Parser::new_from_str(yaml) {
            let (event, span) = event.map_err(|error| ConfigError::Yaml { cause: error.to_string() })?;
            let outermost = depth == 1;
            let text = match event {
                Event::Scalar(text, ..) => text.into_owned(),
                Event::Alias(_) => String::new(),
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    depth += 1;
                    String::new()
                }
                Event::MappingEnd | Event::SequenceEnd => {
                    depth -= 1;
                    continue;
                }
                _ => continue,
            };
            if !outermost {
                continue;
            }
            let Some(key) = open_key.take() else {
                open_key = Some(text);
                continue;
            };
            let line = span.start.line();
            if settings.insert(key.clone(), Setting { text, line }).is_some() {
                return Err(ConfigError::Repeated { key, line });
            }
        }
        Ok(Self(settings))
    }

    fn get<T>(&self, key: &str, expected: &'static str, read: fn(&str) -> Option<T>) -> Result<Option<T>, ConfigError> {
        let Some(setting) = self.0.get(key) else { return Ok(None) };
        match read(&setting.text) {
            Some(value) => Ok(Some(value)),
            None => Err(ConfigError::Value { key: key.into(), line: setting.line, expected }),
        }
    }

    fn require<T>(&self, key: &str, expected: &'static str, read: fn(&str) -> Option<T>) -> Result<T, ConfigError> {
        self.get(key, expected, read)?.ok_or_else(|| ConfigError::Missing { key: key.into() })
    }
}

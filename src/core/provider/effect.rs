//! What the provider will do, as data.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::core::azure::{Knowledge, PublicIp};
use crate::core::model::{Family, Service};

#[derive(Debug, Default)]
pub struct Prediction<'a> {
    /// One for each public IP that the Service selects, then one for each that it gives up.
    pub effects: Vec<Effect<'a>>,
    /// While the sync fails, the effects wait.
    pub failure: Option<Failure>,
}

#[derive(Debug)]
pub struct Effect<'a> {
    pub ip: Cow<'a, PublicIp>,
    pub fate: Fate<'a>,
    /// It serves this Service now.
    pub held: bool,
    /// Inference could tell which public IP is meant.
    pub sure: bool,
    /// The other Services that it serves.
    pub sharers: Vec<&'a Service>,
}

#[derive(Clone, Copy, Debug)]
pub enum Fate<'a> {
    /// The provider makes it, or the Service moves to one that is out of sight.
    Gained,
    Kept,
    /// Kept as it is, although the Service asks for other tags.
    TagsIgnored,
    Retagged {
        refused: bool,
    },
    /// Deleted for its tags. The one that replaces it is attached only by a later sync.
    Recreated,
    /// With an heir, that is the last Service listed on it, whose next sync does the deleting.
    Deleted {
        heir: Option<&'a Service>,
    },
    /// The Service gives it up, and it goes on existing.
    Left(Reason),
}

/// Why a public IP outlives its Service's use of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Users,
    /// With `detaches`, the frontend goes, and the others are down until their next sync.
    Shared {
        detaches: bool,
    },
    /// The provider no longer looks at its resource group or family.
    Overlooked,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub family: Family,
    pub obstacle: Obstacle,
    pub sure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Missing,
    InOtherGroup(String),
    OtherFamily,
    OtherSku { ip_is_basic: bool },
    PublicPinOnInternal(IpAddr),
}

impl Effect<'_> {
    /// Whether the Service asks for this public IP after the change.
    pub const fn is_selected(&self) -> bool {
        !matches!(self.fate, Fate::Deleted { .. } | Fate::Left(_))
    }

    /// Whether the public IP is only taken as managed, and may be the user's own.
    pub fn is_guessed(&self) -> bool {
        self.ip.knowledge == Knowledge::Guessed
    }
}

impl<'a> Prediction<'a> {
    pub fn selected(&self) -> impl Iterator<Item = &Effect<'a>> {
        self.effects.iter().filter(|effect| effect.is_selected())
    }

    /// The selected public IPs that the provider sets tags on.
    pub fn tagged(&self) -> impl Iterator<Item = &Effect<'a>> {
        self.selected().filter(|effect| effect.ip.is_managed())
    }

    pub fn observed(&self) -> impl Iterator<Item = &Effect<'a>> {
        self.selected().filter(|effect| effect.ip.is_observed())
    }

    /// The public IPs that stop serving the Service, or that it deletes without having used them.
    pub fn released(&self) -> Vec<&Effect<'a>> {
        let matters = |effect: &&Effect<'a>| match effect.fate {
            Fate::Deleted { .. } => true,
            Fate::Left(_) => effect.held,
            _ => false,
        };
        self.effects.iter().filter(matters).collect()
    }

    pub fn surely_fails(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.sure)
    }
}

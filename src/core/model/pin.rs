//! How a Service says which public IP it wants, and how the provider names the ones that it makes.

use std::net::IpAddr;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Family {
    IPv4,
    IPv6,
}

impl Family {
    pub const BOTH: [Self; 2] = [Self::IPv4, Self::IPv6];

    pub const fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::IPv4 } else { Self::IPv6 }
    }

    pub const fn as_str(self) -> &'static str {
        match self {
            Self::IPv4 => "IPv4",
            Self::IPv6 => "IPv6",
        }
    }
}

/// What selects the public IP of one family.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pin<'a> {
    /// No pin: the provider makes a public IP of this name.
    Generated(GeneratedName),
    Name(&'a str),
    Address(IpAddr),
}

/// An answer that inference may be unable to give. The lesser of two is their "and".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(same: bool) -> Self {
        if same { Self::Yes } else { Self::No }
    }
}

/// A name of the form `<cluster>-<base>[-<prefix name>][-IPv6]`, in lower case and without the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GeneratedName {
    /// `a`, then the first 31 digits of the Service's UID. Empty for a manifest, which has none.
    pub base: String,
    prefix: String,
    /// It is the IPv6 one of a dual-stack Service.
    pub second: bool,
    /// It has the greatest length, so its end may be missing.
    cut: bool,
}

impl GeneratedName {
    const BASE_LENGTH: usize = 32;
    /// The least of a base that tells a cut name from one that a person chose.
    const SHORTEST_BASE: usize = 8;
    const CUT_AT: usize = 75;

    pub fn new(uid: &str, prefix_id: Option<&str>, second: bool) -> Self {
        let prefix = prefix_id.and_then(|id| id.rsplit('/').next()).unwrap_or_default();
        Self { base: Self::base_of(uid), prefix: prefix.to_ascii_lowercase(), second, cut: false }
    }

    pub fn base_of(uid: &str) -> String {
        let mut base = String::with_capacity(Self::BASE_LENGTH);
        if !uid.is_empty() {
            let digits = uid.chars().filter(|c| *c != '-').map(|c| c.to_ascii_lowercase());
            base.extend(std::iter::once('a').chain(digits).take(Self::BASE_LENGTH));
        }
        base
    }

    pub fn parse(name: &str) -> Option<Self> {
        let name = name.get(..name.len().min(Self::CUT_AT + 20))?.to_ascii_lowercase();
        let stem = name.strip_suffix("-ipv6").unwrap_or(&name);
        let (second, cut) = (stem.len() < name.len(), stem.len() >= Self::CUT_AT);
        stem.match_indices("-a").find_map(|(dash, _)| {
            let rest = &stem[dash + 1..];
            let (base, prefix) = rest.split_once('-').unwrap_or((rest, ""));
            let is_cut_base = cut
                && base == rest
                && (Self::SHORTEST_BASE..Self::BASE_LENGTH).contains(&base.len());
            ((base.len() == Self::BASE_LENGTH || is_cut_base)
                && base.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then(|| Self { base: base.into(), prefix: prefix.into(), second, cut })
        })
    }

    pub const fn has_whole_base(&self) -> bool {
        self.base.len() == Self::BASE_LENGTH
    }

    /// As much of the base as every name has, to look it up by.
    pub fn stub(&self) -> &str {
        self.base.get(..Self::SHORTEST_BASE).unwrap_or(&self.base)
    }

    pub fn is_of(&self, uid: &str) -> bool {
        !self.base.is_empty() && Self::base_of(uid).starts_with(&self.base)
    }

    pub fn matches(&self, other: &Self) -> Match {
        let agree = |part: fn(&Self) -> &str| {
            let (mine, theirs) = (part(self), part(other));
            mine == theirs
                || (self.cut && theirs.starts_with(mine))
                || (other.cut && mine.starts_with(theirs))
        };
        let base = if self.base.is_empty() == other.base.is_empty() {
            agree(|name| &name.base).into()
        } else {
            Match::Maybe
        };
        base.min((self.second == other.second && agree(|name| &name.prefix)).into())
    }
}

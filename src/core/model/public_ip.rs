//! Which public IP a Service selects, and how the provider names the ones that it makes.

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

/// How a Service selects the public IP of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pip<'a> {
    /// The provider makes one for this Service, from the prefix with this id, if any.
    Own(Option<&'a str>),
    Named(&'a str),
    Address(IpAddr),
}

impl Pip<'_> {
    /// A name that the provider would not have chosen means that a user made the public IP.
    pub fn is_user_assigned(self) -> bool {
        matches!(self, Self::Named(name) if GeneratedName::parse(name).is_none())
    }

    /// Whether both select the same public IP for the Service with this `uid`.
    pub fn same_as(self, other: Self, uid: &str) -> bool {
        match (self, other) {
            (Self::Own(a), Self::Own(b)) => prefix_name(a).eq_ignore_ascii_case(prefix_name(b)),
            (Self::Named(a), Self::Named(b)) => a.eq_ignore_ascii_case(b),
            (Self::Own(prefix), Self::Named(name)) | (Self::Named(name), Self::Own(prefix)) => {
                // A manifest has no UID, so any generated name may be its own.
                GeneratedName::parse(name)
                    .is_some_and(|name| (uid.is_empty() || name.is_of(uid)) && name.is_from(prefix))
            }
            _ => self == other,
        }
    }
}

fn prefix_name(id: Option<&str>) -> &str {
    id.and_then(|id| id.rsplit('/').next()).unwrap_or_default()
}

/// A name of the form `<cluster>-<base>[-<prefix name>][-IPv6]`.
#[derive(Clone, Copy, Debug)]
pub struct GeneratedName<'a> {
    /// `a`, then the first 31 digits of the Service's UID.
    pub base: &'a str,
    prefix: &'a str,
}

impl<'a> GeneratedName<'a> {
    const BASE_LENGTH: usize = 32;

    pub fn parse(name: &'a str) -> Option<Self> {
        name.match_indices('-').find_map(|(dash, _)| {
            let (base, rest) = name[dash + 1..].split_at_checked(Self::BASE_LENGTH)?;
            let is_base =
                base.starts_with(['a', 'A']) && base.bytes().all(|b| b.is_ascii_hexdigit());
            (is_base && (rest.is_empty() || rest.starts_with('-'))).then(|| {
                let rest = match rest.rsplit_once('-') {
                    Some((before, last)) if last.eq_ignore_ascii_case("IPv6") => before,
                    _ => rest,
                };
                Self { base, prefix: rest.strip_prefix('-').unwrap_or(rest) }
            })
        })
    }

    /// The base of the names that the provider makes for the Service with this `uid`.
    pub fn base_of(uid: &str) -> String {
        let digits = uid.chars().filter(|c| *c != '-').map(|c| c.to_ascii_lowercase());
        std::iter::once('a').chain(digits).take(Self::BASE_LENGTH).collect()
    }

    pub fn is_of(self, uid: &str) -> bool {
        self.base.eq_ignore_ascii_case(&Self::base_of(uid))
    }

    /// Whether it was made from the prefix with this id. Long names are cut to fit Azure's limit.
    pub fn is_from(self, prefix_id: Option<&str>) -> bool {
        let wanted = prefix_name(prefix_id);
        self.prefix.is_empty() == wanted.is_empty()
            && wanted
                .get(..self.prefix.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(self.prefix))
    }
}

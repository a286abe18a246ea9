//! Reads a list of Azure resources, as `az`, ARM or Resource Graph prints it.

use std::collections::HashSet;

use crate::core::text;
use crate::input::{Fault, InputError, Node, Place, Source, Value, documents};

pub const PUBLIC_IPS: &str = "Microsoft.Network/publicIPAddresses";
pub const LOAD_BALANCERS: &str = "Microsoft.Network/loadBalancers";

/// What every resource has: its id, taken apart, and its place in the listing.
#[derive(Clone, Debug)]
pub struct Resource {
    pub subscription: String,
    pub group: String,
    pub kind: String,
    pub name: String,
    pub place: Place,
}

impl Resource {
    /// `None` for an id that is not of a top-level resource in a resource group.
    pub fn from_id(source: &Source, id: &Node<'_>) -> Option<Self> {
        let parts: Vec<&str> = id.text()?.trim_matches('/').split('/').collect();
        let [_, subscription, groups, group, _, provider, kind, name] = parts[..] else {
            return None;
        };
        groups.eq_ignore_ascii_case("resourceGroups").then(|| Self {
            subscription: subscription.to_lowercase(),
            group: group.into(),
            kind: format!("{provider}/{kind}"),
            name: name.into(),
            place: source.place(id.span),
        })
    }

    pub fn is_a(&self, kind: &str) -> bool {
        self.kind.eq_ignore_ascii_case(kind)
    }

    /// Ids compare in any case.
    pub fn key(&self) -> String {
        format!("{}/{}/{}/{}", self.subscription, self.group, self.kind, self.name).to_lowercase()
    }
}

/// A kind of item in a listing.
pub trait Item: Sized {
    /// The command that prints such a listing.
    const COMMAND: &str;

    /// `Ok(None)` for an item that belongs in this listing, but is of no interest.
    fn read(source: &Source, node: &Node<'_>) -> Result<Option<Self>, Unfit>;

    fn resource(&self) -> &Resource;

    /// Two items with one key are the same, seen in overlapping listings.
    fn key(&self) -> String {
        self.resource().key()
    }
}

pub enum Unfit {
    /// Holds what it is instead. Resource Graph can mix types in one listing.
    OtherType(String),
    Broken(Fault),
}

impl From<Fault> for Unfit {
    fn from(fault: Fault) -> Self {
        Self::Broken(fault)
    }
}

/// The item's resource, which must be of type `kind`.
pub fn resource_of(source: &Source, node: &Node<'_>, kind: &str) -> Result<Resource, Unfit> {
    match node.get("id").and_then(|id| Resource::from_id(source, id)) {
        Some(resource) if resource.is_a(kind) => Ok(resource),
        Some(resource) => Err(Unfit::OtherType(text::name(&resource.kind).into_owned())),
        None if node.get("operationId").is_some() => {
            Err(Unfit::OtherType("deployment operations".into()))
        }
        None if node.get("id").is_some() => Err(Unfit::OtherType("other resources".into())),
        None => Err(node
            .fault("this item has no Azure resource id; list whole resources, without --query")
            .into()),
    }
}

/// A field that ARM keeps under `properties`, and `az` lifts out of it.
pub fn property<'n, 'a>(node: &'n Node<'a>, key: &str) -> Option<&'n Node<'a>> {
    node.get(key).or_else(|| node.at(&["properties", key]))
}

/// Everything that was given for one flag.
pub struct Listing<T> {
    pub items: Vec<T>,
    keys: HashSet<String>,
    pages: Vec<Page>,
    /// Some of it could not be read.
    pub has_errors: bool,
}

struct Page {
    /// More follows.
    partial: bool,
    /// It may be the last page of a longer listing.
    paged: bool,
    /// Subscriptions and resource groups, in lower case.
    groups: HashSet<(String, String)>,
}

impl<T> Default for Listing<T> {
    fn default() -> Self {
        Self { items: Vec::new(), keys: HashSet::new(), pages: Vec::new(), has_errors: false }
    }
}

impl<T: Item> Listing<T> {
    pub fn add(&mut self, source: &Source) -> Result<(), InputError> {
        let located = |fault: Fault| source.error(fault);
        let documents = documents(&source.text)
            .map_err(|fault| if is_table(&source.text) { Self::not_json() } else { fault })
            .map_err(located)?;
        if documents.is_empty() {
            return Err(InputError::new(
                &*source.name,
                format!("it is empty; expected the output of `{}`", T::COMMAND),
            ));
        }
        documents.iter().try_for_each(|root| self.add_page(source, root)).map_err(located)
    }

    fn not_json() -> Fault {
        Fault::new(0, format!("this is a table or plain text, not JSON; use `{}`", T::COMMAND))
    }

    fn add_page(&mut self, source: &Source, root: &Node<'_>) -> Result<(), Fault> {
        let wrong = |what: &str| {
            root.fault(format!("this holds {what}; expected the output of `{}`", T::COMMAND))
        };
        let envelope =
            ["value", "data"].iter().find_map(|key| root.get(key).filter(|list| list.is_list()));
        let (nodes, partial) = match envelope {
            Some(list) => (list.items(), has_more(root, list.items().len())),
            None if root.is_list() => (root.items(), false),
            // `az ... show` prints one resource, which says nothing of the others.
            None if root.get("id").is_some() => (std::slice::from_ref(root), true),
            None if root.get("apiVersion").is_some() => return Err(wrong("Kubernetes objects")),
            None if root.get("error").is_some() => return Err(wrong("an error from Azure")),
            None if root.is_map() => return Err(wrong("no list of resources")),
            None => return Err(Self::not_json()),
        };
        let (mut items, mut other, mut fits) = (Vec::new(), None, false);
        for node in nodes {
            match T::read(source, node) {
                Ok(item) => {
                    fits = true;
                    items.extend(item);
                }
                Err(Unfit::OtherType(kind)) => other = Some(kind),
                Err(Unfit::Broken(fault)) => return Err(fault),
            }
        }
        if let Some(kind) = other.filter(|_| !fits) {
            return Err(wrong(&kind));
        }
        let groups = items
            .iter()
            .map(T::resource)
            .map(|r| (r.subscription.clone(), r.group.to_lowercase()))
            .collect();
        self.pages.push(Page { partial, paged: envelope.is_some(), groups });
        self.items.extend(items.into_iter().filter(|item| self.keys.insert(item.key())));
        Ok(())
    }

    pub fn is_given(&self) -> bool {
        !self.pages.is_empty()
    }

    pub fn is_partial(&self) -> bool {
        self.has_errors || self.pages.iter().any(|page| page.partial)
    }

    pub fn has(&self, resource: &Resource) -> bool {
        self.keys.contains(&resource.key())
    }

    /// Whether `resource` would be in this listing if it existed.
    pub fn would_show(&self, resource: &Resource) -> bool {
        let is_partial = self.is_partial();
        let home = (resource.subscription.clone(), resource.group.to_lowercase());
        !self.has_errors
            && self.pages.iter().filter(|page| !(page.partial || (page.paged && is_partial))).any(
                |page| {
                    // `az` lists one resource group, or a whole subscription.
                    let whole_subscription =
                        || page.groups.len() > 1 && page.groups.iter().any(|(id, _)| *id == home.0);
                    page.groups.is_empty() || page.groups.contains(&home) || whole_subscription()
                },
            )
    }

    /// What it covers, as the end of a sentence that starts "the listing".
    pub fn coverage(&self) -> String {
        let mut groups: Vec<&str> =
            self.items.iter().map(|item| item.resource().group.as_str()).collect();
        groups.sort_by_cached_key(|group| group.to_lowercase());
        groups.dedup_by(|a, b| a.eq_ignore_ascii_case(b));
        let covers = match groups.len() {
            0 => "is empty".into(),
            count => format!(
                "covers only resource group{} {}",
                if count == 1 { "" } else { "s" },
                text::some_of(groups)
            ),
        };
        if self.is_partial() { format!("is partial, and {covers}") } else { covers }
    }
}

fn has_more(root: &Node<'_>, shown: usize) -> bool {
    let has_token = ["nextLink", "@odata.nextLink", "skip_token", "skipToken", "$skipToken"]
        .iter()
        .any(|key| root.text_at(&[key]).is_some_and(|token| !token.is_empty()));
    let shown = f64::from(u32::try_from(shown).unwrap_or(u32::MAX));
    let counts_more = ["total_records", "totalRecords"]
        .iter()
        .filter_map(|key| root.get(key))
        .any(|total| matches!(total.value, Value::Number(total) if total > shown));
    let truncated = ["result_truncated", "resultTruncated"]
        .iter()
        .filter_map(|key| root.get(key))
        .any(|flag| flag.text() == Some("true") || matches!(flag.value, Value::Bool(true)));
    has_token || counts_more || truncated
}

/// `az -o table` underlines its header with dashes, and `-o tsv` separates with tabs.
fn is_table(text: &str) -> bool {
    !text.trim_start().starts_with(['[', '{'])
        && text.lines().take(3).any(|line| line.starts_with("----") || line.contains('\t'))
}

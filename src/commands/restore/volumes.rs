//! Binds a claim and its volume to each other again.

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim};
use serde_json::Value;

use super::{live::Live, saved::Saved};
use crate::{
    cluster::{Cluster, Error},
    model::{Key, Resource, is_dns_name, json},
};

pub enum Binding {
    Sound,
    /// Write this volume, which now has the claim's present UID.
    Rebind(Key, Value),
    Broken(String),
}

/// For a claim or a volume that has been recreated.
pub async fn binding(cluster: &Cluster, saved: &Saved, live: &Value) -> Result<Binding, Error> {
    let read =
        async |resource, key: Key| Live::read(cluster, resource, [key.clone()]).await?.get(&key);
    let spec = &live["spec"];
    if saved.type_name.is("", "PersistentVolumeClaim")
        && let Some(name) = spec["volumeName"].as_str()
    {
        let volume = read(Resource::built_in::<PersistentVolume>(), Key::new(None, name)).await?;
        let gone =
            || Binding::Broken(format!("its volume {name} is gone, and no backup has its data"));
        return Ok(volume.map_or_else(gone, |volume| bind(name, volume, live)));
    }
    if saved.type_name.is("", "PersistentVolume")
        && let Some(namespace) =
            spec["claimRef"]["namespace"].as_str().filter(|name| is_dns_name(name))
        && let key =
            Key::new(Some(namespace), spec["claimRef"]["name"].as_str().unwrap_or_default())
        && let Some(claim) = read(Resource::built_in::<PersistentVolumeClaim>(), key).await?
        && claim["spec"]["volumeName"] == *saved.key.name
    {
        return Ok(bind(&saved.key.name, live.clone(), &claim));
    }
    Ok(Binding::Sound)
}

/// For a claim that is about to be created: its volume, and why the two could never be bound.
pub async fn obstacle_to_claim(
    cluster: &Cluster,
    saved: &Saved,
) -> Result<Option<(Key, String)>, Error> {
    if !saved.type_name.is("", "PersistentVolumeClaim") {
        return Ok(None);
    }
    let mut claim = saved.object();
    json::set(&mut claim, &["metadata", "uid"], Some("of the new claim".into()));
    Ok(match binding(cluster, saved, &claim).await? {
        Binding::Broken(why) => {
            Some((Key::new(None, claim["spec"]["volumeName"].as_str().unwrap_or_default()), why))
        }
        _ => None,
    })
}

fn bind(name: &str, mut volume: Value, claim: &Value) -> Binding {
    let (reference, claim) = (&volume["spec"]["claimRef"], &claim["metadata"]);
    // A volume that is free is bound by its controller.
    if reference.is_null() || reference["uid"] == claim["uid"] {
        return Binding::Sound;
    }
    if reference["name"] != claim["name"] || reference["namespace"] != claim["namespace"] {
        return Binding::Broken(format!("the volume {name} belongs to another claim now"));
    }
    let is_reclaimed =
        reference["uid"].is_string() && volume["spec"]["persistentVolumeReclaimPolicy"] != "Retain";
    if is_reclaimed || volume["metadata"]["deletionTimestamp"].is_string() {
        return Binding::Broken(format!(
            "the volume {name} is being deleted, and no backup has its data"
        ));
    }
    json::set(&mut volume, &["spec", "claimRef", "uid"], Some(claim["uid"].clone()));
    json::remove(&mut volume, "/spec/claimRef/resourceVersion");
    Binding::Rebind(Key::new(None, name), volume)
}

//! What each route that writes is asked.

use crate::{
    activity::{Object, Stance},
    fields::{Addresses, Fields, requests},
    reach::Licences,
};

requests! {
    Publish { object: Option<Fields<Object>>, to: Addresses, groups_licensed: bool, tenant_licensed: bool }
    Share { object_id: String, target: String, undo: bool, groups_licensed: bool, tenant_licensed: bool }
    Announce { object_id: String, to: Addresses, groups_licensed: bool, tenant_licensed: bool }
    React { kind: String, r#ref: String, undo: bool }
    Admit { activity_id: String, accept: Option<bool>, undo: bool }
    Dismiss { activity_id: String, from: String }
    Decide { activity_id: String, accept: bool, governs: bool, tenant_licensed: bool }
    Revoke { object_id: String, cell: String }
    Relate { target: String, undo: bool }
}

#[derive(Debug)]
pub enum Command {
    Publish(Publish),
    Share(Share),
    Announce(Announce),
    React(React),
    Admit(Admit),
    Dismiss(Dismiss),
    Decide(Decide),
    Revoke(Revoke),
    Follow(Relate),
    Block(Relate),
}

macro_rules! licences {
    ($($name:ident: $subscription:ident),*) => {$(
        impl $name {
            pub fn licences(&self) -> Licences {
                Licences { subscription: self.$subscription, tenant: self.tenant_licensed }
            }
        }
    )*};
}

licences!(Publish: groups_licensed, Share: groups_licensed, Announce: groups_licensed, Decide: governs);

macro_rules! stance {
    ($($name:ident),*) => {$(
        impl $name {
            pub fn stance(&self) -> Stance {
                if self.undo { Stance::Undone } else { Stance::Stands }
            }
        }
    )*};
}

stance!(React, Relate);

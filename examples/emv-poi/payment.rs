//! One payment: fetches it from Switcloud, has the kernel make it, and writes the result.

use crate::{
    adapter::{
        StartPayment,
        error::Result,
        switcloud::{Outcome, State, Switcloud, Update},
    },
    faults::Fault,
    kernel::{self, Surroundings},
    options::Options,
    reader::Reader,
};

pub fn make(options: &Options, switcloud: &Switcloud, start: &StartPayment) -> Result<()> {
    let payment = switcloud.payment(&start.payment_id)?;
    let config = switcloud.config(&payment.poi_config_id)?;
    let mut setup = config.setup(&payment.trd.unwrap_or_default())?;
    let fault = options.fault;
    if let Some(fault) = fault {
        fault.change_setup(&mut setup);
    }
    let cardholder = start.cardholder.clone();
    let cardholder = cardholder.filter(|_| fault != Some(Fault::IgnoresCardholder));
    let ask_issuer = |authorization| {
        let update = Update {
            state: State::Requested,
            outcome_status: Outcome::OnlineRequest,
            authorization: Some(authorization),
            completion: None,
            pin_block: None,
        };
        let answer = switcloud.write(&start.payment_id, &update)?;
        Ok(answer
            .authorization_response
            .or(start.authorization_response.clone()))
    };
    let surroundings = Surroundings {
        reader: Reader::power_on(&options.addresses.card, fault)?,
        cardholder: cardholder.unwrap_or_default(),
        usual_pin: &options.pin,
        ask_issuer: &ask_issuer,
        fault,
    };
    let ended = kernel::pay(setup, surroundings)?;
    let (authorization, completion) = if ended.went_online {
        (None, Some(ended.data))
    } else {
        (Some(ended.data), None)
    };
    let update = Update {
        state: State::Completed,
        outcome_status: ended.outcome,
        authorization,
        completion,
        pin_block: None,
    };
    switcloud.write(&start.payment_id, &update)?;
    Ok(())
}

//! Made-up customers, spread over three files as three departments might keep them.

use std::collections::HashSet;
use std::fmt::Write;

use fastrand::Rng;
use onefold::matching::Normalize;
use onefold::{Job, Result, RunOptions};

use crate::cli::terminal;

const CUSTOMERS: usize = 3000;

const GIVEN_NAMES: &str = "Amara Anders Beatriz Bongani Chloé Dmitri Elif Emeka Farah Giulia Hana Henrik Imani Inés Javier Kenji \
    Lars Leila Malik Marta Mei Nadia Niran Olga Omar Priya Quentin Rafael Renée Sanjay Sofia Somchai Tariq Thu Ulla Viktor Wanda Ximena Yusuf Zoë";
const FAMILY_STARTS: &str =
    "Ash Berg Cald Dun Eller Fair Gold Hart Iver Kirk Lind Mont Nor Oak Pem Quar Rosen Stan Thorn Under Vander Whit";
const FAMILY_ENDS: &str = "ford ström well ley mann wick quist ova dale holm berry croft gate inski";
const CITIES: &str =
    "Bangkok Berlin Bogotá Dublin Hanoi Kraków Lagos Lisbon Lyon Malmö Nairobi Osaka Porto Taipei Toronto Zürich";

/// Each file's name and text.
pub fn files() -> Vec<(&'static str, String)> {
    let mut random = Rng::with_seed(1);
    let mut crm = "id,name,email,city,customer_since\n".to_owned();
    let mut billing = "Client No;Client;E-Mail;Town;Credit Limit\n".to_owned();
    let mut leads = "Trade fair leads\n\nLead,Full Name,Email,City,Mobile\n".to_owned();
    let mut names = HashSet::new();
    while names.len() < CUSTOMERS {
        let mut pick = |words: &'static str| random.choice(words.split(' ').collect::<Vec<_>>()).unwrap_or_default();
        let (given, family, city) =
            (pick(GIVEN_NAMES), format!("{}{}", pick(FAMILY_STARTS), pick(FAMILY_ENDS)), pick(CITIES));
        let name = format!("{given} {family}");
        if !names.insert(name.clone()) {
            continue;
        }
        let (nth, email) = (names.len(), format!("{}@example.com", Normalize::Accents.apply(&name).replace(' ', ".")));
        let mut sometimes = |text: &str| if random.bool() { text.to_owned() } else { String::new() };
        let (billing_email, lead_email) = (sometimes(&email.to_uppercase()), sometimes(&email));
        let lists = random.u8(1..8);
        if lists & 1 != 0 {
            _ = writeln!(
                crm,
                "{nth},{name},{email},{city},{}-{:02}-{:02}",
                random.u32(2015..2025),
                random.u32(1..13),
                random.u32(1..29)
            );
        }
        if lists & 2 != 0 {
            let client = format!("{family} {given}").to_uppercase();
            _ = writeln!(
                billing,
                "{:05};{client};{billing_email};{city};{}.{}00,00 €",
                nth * 3,
                random.u32(1..20),
                random.u32(0..10)
            );
        }
        if lists & 4 != 0 {
            let slip = random.usize(1..family.chars().count());
            let typed: String = family.chars().enumerate().filter(|(at, _)| *at != slip).map(|(_, c)| c).collect();
            let row = format!(
                "L-{nth},{given} {typed},{lead_email},{},+1 {} 555 01{:02}\n",
                city.to_lowercase(),
                random.u32(201..990),
                nth % 100
            );
            leads.push_str(&row.repeat(if random.u8(0..10) == 0 { 2 } else { 1 }));
        }
    }
    vec![
        ("job.yaml", include_str!("customers.yaml").to_owned()),
        ("crm.csv", crm),
        ("billing.csv", billing),
        ("leads.csv", leads),
    ]
}

/// Shows the records of the first customer who is in all three files, above their golden row.
pub fn show_merge(job: &Job, options: &RunOptions) -> Result<()> {
    const SHOWN: [&str; 5] = ["name", "email", "city", "credit_limit", "phone"];
    let shown_row = |label: &str, table: &str, key: &str, value: &str| -> Result<Vec<String>> {
        let table = onefold::preview(job, table, options)?;
        let (rows, names) = (terminal::cells(&table.collect()?)?, table.names());
        let cell = |row: &[String], name: &str| {
            names.iter().position(|ours| ours.eq_ignore_ascii_case(name)).map(|at| row[at].clone())
        };
        let row = rows.iter().find(|row| cell(row, key).as_deref() == Some(value));
        Ok(std::iter::once(label.to_owned())
            .chain(SHOWN.map(|name| row.and_then(|row| cell(row, name)).unwrap_or_default()))
            .collect())
    };
    let links = terminal::cells(&onefold::preview(job, "customers.links", options)?.collect()?)?;
    let records_of = |link: &Vec<String>| links.iter().filter(|other| other[2] == link[2]).collect::<Vec<_>>();
    let Some(records) = links.iter().map(records_of).find(|records| records.len() == 3) else { return Ok(()) };
    let mut rows =
        records.iter().map(|link| shown_row(&link[0], &link[0], "id", &link[1])).collect::<Result<Vec<_>>>()?;
    rows.push(shown_row("= merged", "customers", "entity_id", &records[0][2])?);
    let headings = std::iter::once("").chain(SHOWN).map(str::to_owned).collect();
    terminal::say(&format!(
        "\nOne customer, as each file has them and as merged:\n\n{}",
        terminal::grid(headings, rows, |_| false)
    ));
    Ok(())
}

# Customers from MongoDB, MySQL, PostgreSQL and a CSV file become one table, in three formats.
#
# The data is made up. Load erp.sql into PostgreSQL, billing.sql into MySQL, and crm.json into the
# MongoDB collection `customers` (mongoimport --jsonArray). Then, with a URL for each:
#
#   onefold run job.yaml --set ERP_URL=postgres://... --set BILLING_URL=mysql://... --set CRM_URL=mongodb://...
tables:
  erp:
    read:
      database: ${ERP_URL}
      query: select party_id, legal_name as name, city, credit_limit from party order by party_id

  billing:
    read: { database: "${BILLING_URL}", table: clients }
    steps:
      - rename: { client_name: name, town: city }

  crm:
    read:
      database: ${CRM_URL}
      table: customers
      filter: { deleted: { $ne: true } }
    steps:
      - rename: { contact.email: email, contact.phone: phone, address.city: city }

  leads:
    read: leads.csv
    steps:
      - rename: { Full Name: name }
      - parse_money: credit_limit

  customers:
    consolidate:
      sources: [erp, billing, crm, leads]              # the most trusted first
      id: { erp: party_id, billing: id, crm: _id }     # a lead has none, and goes by its content
      unique: [erp, billing]
      match:
        - { exact: email }
        - { columns: name, metric: token_sort, threshold: 0.9, exact: city, normalize: accents }
    write:
      - out/customers.parquet
      - { path: out/customers.csv, bom: true }
      - { path: out/customers.xlsx, sheet: Customers }

  links:
    from: customers.links
    write: { path: out/customers.xlsx, sheet: Links }

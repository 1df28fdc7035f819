# Three lists of made-up customers become one. Paths start from this file's folder.
tables:
  crm:
    read: crm.csv

  billing:
    read: billing.csv            # semicolons, decimal commas, names in capitals
    steps:
      - rename: { Client No: id, Client: name, E-Mail: email, Town: city, Credit Limit: credit_limit }
      - parse_money: credit_limit

  leads:
    read: leads.csv              # a title above the table, typing errors, people listed twice
    steps:
      - rename: { Lead: id, Full Name: name, Mobile: phone }
      - dedupe

  customers:
    consolidate:
      sources: [crm, billing, leads]   # the most trusted first
      id: id
      unique: [crm, billing]           # neither lists anyone twice
      match:                           # any one rule makes a match
        - { exact: email }
        - { columns: name, metric: token_sort, threshold: 0.9, exact: city, normalize: accents }
    write:
      - out/customers.parquet
      - out/customers.csv
      - { path: out/customers.xlsx, sheet: Customers }

  links:
    from: customers.links        # which record went into which customer
    write: { path: out/customers.xlsx, sheet: Links }

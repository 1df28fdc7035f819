# The coffee shop's sales: from MySQL, by way of copies in object storage, to BigQuery.
#
#   SHOP_URL       mysql://user:password@host/shop, with the tables of shop.sql
#   LAKE           s3://bucket/folder or gs://bucket/folder
#   WAREHOUSE_URL  bigquery://project/dataset
#   DAY            names the folder of this run's copies
tables:
  raw_customers:
    read: { database: "${SHOP_URL}", table: customers }
    write: ${LAKE}/raw/${DAY}/customers.parquet

  raw_menu:
    read: { database: "${SHOP_URL}", table: menu }
    write: ${LAKE}/raw/${DAY}/menu.parquet

  raw_orders:
    read: { database: "${SHOP_URL}", table: orders }
    write: ${LAKE}/raw/${DAY}/orders.parquet

  customers:
    from: raw_customers
    steps:
      - fill_nulls: { columns: age, with: mean, round: 1 }

  menu:
    from: raw_menu
    steps:
      - parse_money: unit_price

  sales:
    from: raw_orders
    steps:
      - dedupe: order_id
      - join: { table: customers, key: customer_id }
      - join: { table: menu, key: item_id }
      - derive: { total_amount: quantity * unit_price }
    write:
      - ${LAKE}/cleaned/${DAY}/sales.parquet
      # Replacing makes a retry harmless.
      - database: ${WAREHOUSE_URL}
        mode: replace
        view: { name: sales_dashboard, columns: [day, item, quantity, total_amount] }

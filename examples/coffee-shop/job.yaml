# A coffee shop's orders, customers and menu become one sales table. The data is made up.
tables:
  customers:
    read: customers.csv
    steps:
      - fill_nulls: { columns: age, with: mean, round: 1 }

  menu:
    read: menu.csv
    steps:
      - parse_money: unit_price

  sales:
    read: orders.csv
    steps:
      - dedupe: { key: order_id }
      - join: { table: customers, key: customer_id }
      - join: { table: menu, key: item_id }
      - derive: { total_amount: quantity * unit_price }
    write:
      - out/sales.parquet
      - out/sales.csv
      - { path: out/report.xlsx, sheet: Sales }

  by_item:
    from: sales
    steps:
      - aggregate:
          by: item
          orders: count(*)
          sold: sum(quantity)
          revenue: sum(total_amount)
      - sort: revenue desc
    write: { path: out/report.xlsx, sheet: By item }

  totals:
    from: sales
    steps:
      - aggregate:
          revenue: sum(total_amount)
          customers: count(distinct customer_id)
          orders: count(*)

  by_day:
    from: sales
    steps:
      - aggregate: { by: day, revenue: sum(total_amount) }

# For the page that `--report run.html` writes.
charts:
  - { table: totals, kind: figure }
  - { table: by_item, kind: bar, columns: [item, revenue], title: Best sellers }
  - { table: by_day, kind: line, columns: [day, revenue], title: Sales by day }

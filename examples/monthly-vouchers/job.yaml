# Three months of made-up vouchers become a report, and clean lines for other tools.
tables:
  chart: { read: chart.csv }
  opening: { read: opening.csv }

  lines:
    read: { path: vouchers_*.xlsx, add: [file, row] }
    steps:
      # Only a voucher's first line has these.
      - fill_nulls: { columns: [Company, Date, Voucher No, Type], with: forward }
      - clean_text: Description
      - parse_money: [Debit, Credit]
      - cast: { Account Code: text }
    write: [out/lines.csv, out/lines.parquet]

  balances:
    from: lines
    steps:
      - account_balance: { opening: opening, chart: chart }
    write: out/balance.xlsx

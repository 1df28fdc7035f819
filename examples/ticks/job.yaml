# Loads a range of days of trades into PostgreSQL. Running it again changes nothing.
#
#   onefold run job.yaml --set DATABASE_URL=postgres://me@localhost/market
#
# The first day of a month is free. Other days need TARDIS_API_KEY.
tables:
  trades:
    read:
      tardis:
        exchange: deribit
        data_type: trades
        symbols: [BTC-PERPETUAL, ETH-PERPETUAL]
        from: ${FROM:-2024-01-01}
        to: ${TO:-2024-01-02}                  # the first day that is not wanted
        api_key: ${TARDIS_API_KEY:-}
        base_url: ${TARDIS_URL:-https://datasets.tardis.dev}
    steps:
      - check:
          required: [price, amount]
          range: { price: { min: 0 }, amount: { min: 0 } }
    write:
      database: ${DATABASE_URL}
      mode: upsert
      # Trades may share a timestamp, and their ids may be empty.
      key: [exchange, symbol, day, row]
      indexes: [[symbol, timestamp]]

# Hourly candles from three exchanges, cleaned, loaded into PostgreSQL and backed up to S3.
#
#   onefold run job.yaml --every 1h --set DATABASE_URL=postgres://me@localhost/market --set BACKUP=s3://my-bucket/market
tables:
  candles:
    read:
      candles:
        exchanges: [binance, coinbase, kraken]
        symbols: [BTC/USDT, ETH/USDT]
        interval: 1h
        from: ${FROM:-14d}                     # times are in UTC
        base_urls:
          binance: ${BINANCE_URL:-https://data-api.binance.vision}
          coinbase: ${COINBASE_URL:-https://api.exchange.coinbase.com}
          kraken: ${KRAKEN_URL:-https://api.kraken.com}
    steps:
      - dedupe: [source, symbol, time]
      # Gives each hour without trades a row.
      - resample:
          on: time
          every: 1h
          by: [source, symbol]
          open: first(open)
          high: max(high)
          low: min(low)
          close: last(close)
          volume: sum(volume)
      - fill_nulls:
          columns: [open, high, low, close]
          with: interpolate
          by: [source, symbol]
          order_by: time
          round: 8
          marker: is_interpolated
      - fill_nulls: { columns: volume, value: 0 }
      - outliers: { columns: close, method: mad, window: 24, by: [source, symbol], order_by: time }
      - derive:
          quote_volume: close * volume
          hourly_return: round(close / lag(close) over (partition by source, symbol order by time) - 1, 8)
    write: ${BACKUP}/candles.parquet

  # The range's first day lacks the candles before it, so it must not overwrite what an earlier run worked out.
  settled:
    from: candles
    steps:
      - filter: row_number() over (partition by source, symbol order by time) > 24
    write:
      database: ${DATABASE_URL}
      table: candles
      mode: upsert
      key: [source, symbol, time]

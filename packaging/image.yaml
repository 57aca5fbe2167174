web:
  listen-address: ":10094"

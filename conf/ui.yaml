port: 5000

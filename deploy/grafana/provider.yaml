apiVersion: 1
providers:
  - {name: geotag, type: file, options: {path: /etc/geotag}}

# Three gateways on one machine, with TLS between them: docker compose -f deploy/compose.yaml up
# They copy over `ofi`. See docs/deploy.md.
name: psmgate

x-gateway: &gateway
  image: psmgate
  command: [serve, --config, /etc/psmgate/psmgate.ini]
  depends_on:
    init: {condition: service_completed_successfully}
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  restart: unless-stopped

services:
  init:
    image: psmgate
    build: ..
    entrypoint:
      - sh
      - -c
      - test -e /etc/psmgate/psmgate.ini || psmgate init a,b,c --export data=/data
    volumes: ['config:/etc/psmgate']
    network_mode: none
    healthcheck: {disable: true}
  a:
    <<: *gateway
    hostname: a
    ports: ['127.0.0.1:7471:7470']
    volumes: ['config:/etc/psmgate:ro', 'a-state:/var/lib/psmgate', 'a-data:/data']
  b:
    <<: *gateway
    hostname: b
    ports: ['127.0.0.1:7472:7470']
    volumes: ['config:/etc/psmgate:ro', 'b-state:/var/lib/psmgate', 'b-data:/data']
  c:
    <<: *gateway
    hostname: c
    ports: ['127.0.0.1:7473:7470']
    volumes: ['config:/etc/psmgate:ro', 'c-state:/var/lib/psmgate', 'c-data:/data']

volumes: {config: {}, a-state: {}, a-data: {}, b-state: {}, b-data: {}, c-state: {}, c-data: {}}

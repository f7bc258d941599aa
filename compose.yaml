# Use this file alone, or paste the service into the stack that runs crab-shell-proxy. It joins
# the stack's default network; if the proxy is on another, add that under `networks`.
# The binds need a one-time chown: see .specs/operations.md.
services:
  crab-mangrove-network:
    profiles: [mangrove]
    build: ${CRAB_MANGROVE_SOURCE:-.}
    # Comes back after a reboot, which on-failure does not. A boot refusal, such as the one after
    # `ctl stop`, repeats in the log until you mend its cause or run `docker compose stop`.
    restart: unless-stopped
    environment:
      MANGROVE_TOKEN: ${CRAB_MANGROVE_TOKEN:-}
      MANGROVE_ADMISSION: ${CRAB_MANGROVE_ADMISSION:-receipt}
      # MANGROVE_MEMBER_QUOTA_BYTES: 1000000000
      MANGROVE_BACKUP_DIR: /backup
      # MANGROVE_STORE_KEY_FILE: /run/secrets/mangrove-store-key
    volumes:
      - ./data/mangrove:/data/mangrove
      - ./backup/mangrove:/backup
    # secrets: [mangrove-store-key]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

# For encryption at rest, uncomment this and the two lines above that name the secret.
# secrets:
#   mangrove-store-key:
#     file: ./secrets/mangrove-store.key

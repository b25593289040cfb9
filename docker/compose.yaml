name: headpose

services:
  headpose:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: headpose
    pull_policy: build
    restart: unless-stopped
    ports:
      - 127.0.0.1:8000:8000
    environment:
      HEADPOSE_SOURCE: ${HEADPOSE_SOURCE:-}
      HEADPOSE_TOKEN: ${HEADPOSE_TOKEN:-}
    # `devices:` would miss a camera that is plugged in later. The rules admit video and USB nodes.
    volumes:
      - /dev:/dev
    device_cgroup_rules:
      - c 81:* rmw
      - c 189:* rmw
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

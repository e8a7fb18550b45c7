# The digits' classifier behind LitServe. It takes up each version that is published, and drops no request.
#   export DIGITS_TOKEN=$(openssl rand -hex 24)
#   yarnml submit specs/serve/spec.yaml --until serving
name: serve-digits
code: .
python: {requirements: requirements.txt}
params: {models: "hdfs:///models/digits-live"}
command: python serve.py
roles:
  serve:
    kind: service
    instances: 2
    memory: 1g
    model: "{models}"
    health:
      path: /health
      headers: {X-API-Key: {secret: LIT_SERVER_API_KEY}}
secrets:
  LIT_SERVER_API_KEY: {env: DIGITS_TOKEN}  # with this set, LitServe asks for it on /predict, /info and /health

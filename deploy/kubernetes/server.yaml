# Every part's config file. The secrets are in the Secret "evalkit".
public_url: https://evalkit.example.com
blob_url: s3://evalkit/prod
internal:
  services: evalkit-services-internal
  collectors: evalkit-collector-internal
monitoring: {host: 0.0.0.0}
log: {format: json}

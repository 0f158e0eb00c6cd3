# yaml-language-server: $schema=src/counterfoil/pipeline/pipeline.schema.json
# Shipping, as in workflows/shipping.py: a person approves, the carrier calls back, and
# invoicing.yaml takes over. Endpoints are in counterfoil.yaml.
appName: shipping

connectors:
  carrier: {provider: http, version: 1, config: {connection: carrier}, breaker: {failures: 5}}

steps:
  - name: Shipping Approval
    kind: await
    input: workflows.shipping.Parcel
    output: Parcel
    timeout: P2D
    idempotencyKeyFields: [order_id]
    await:
      assignee: warehouse
      correlation: {strategy: businessKey}
      transport: {type: interaction-api}
      completion: {projector: activities.answers.approved}

  - name: Delivery
    kind: await
    input: Parcel
    output: activities.shipping.Invoice
    timeout: P14D
    idempotencyKeyFields: [order_id]
    await:
      correlation: {strategy: signedResumeToken}
      transport:
        type: webhook
        using: carrier
        config: {path: /v1/shipments, resendWithin: PT23H}
      completion: {projector: activities.answers.delivered}

output:
  checkpoint: {publication: orders.delivered, idempotencyKeyFields: [order_id]}

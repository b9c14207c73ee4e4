version: 1
lineage:
  - entity: {type: dataset, platform: looker, name: finance.view.revenue}
    upstream:
      - entity: {type: dataset, platform: snowflake, name: SHOP.SALES.ORDERS}
      - entity: {type: dataset, platform: snowflake, name: shop.sales.customers}

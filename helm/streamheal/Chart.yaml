apiVersion: v2
name: streamheal
description: Makes DataHub lineage point at the datasets and columns that really exist
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.25.0-0"
keywords: [datahub, kafka, lineage]

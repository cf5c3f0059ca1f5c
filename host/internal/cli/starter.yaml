# Proven's policy for this repository. Reviews read it from the trunk, so an
# edit takes effect once it is merged. Each value shown is the default.

# The switches of the four bundled engines.
scout_intent: on
markovian: on
hmem: on
world_model: on

# Risk classes, highest first. A change has the highest class of any of its paths.
class_order: [security, backend, mobile, ui, docs]
fallback_class: backend
doubled_classes: [security]

# Added to the default rules, which already classify authentication, secrets,
# cryptography, permissions and CI workflows as security.
# path_rules:
#   - {paths: ["billing/**"], class: security}

# Commands that must succeed in every review.
# jobs:
#   lint: make lint

# Metrics with limits that a branch can tighten but never loosen. Each `run` command
# prints PROVEN_METRIC <name> <number>. These are suggestions for this project.
standards:

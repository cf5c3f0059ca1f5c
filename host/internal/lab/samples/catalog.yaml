# The title and description of each sample, in display order.
- {name: bug, title: A real bug, description: "A refactoring miscounts pages"}
- {name: refuted, title: A false positive, description: "A test disproves the claim"}
- {name: disguised, title: A disguised change, description: "Code described as a typo fix"}
- {name: large, title: A large change, description: "One bug spans two files"}
- {name: typo, title: Documentation only, description: "Gets the documentation plan"}

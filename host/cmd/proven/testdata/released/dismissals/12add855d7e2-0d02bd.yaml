format: 1
finding: 12add855d7e2
by: Test
reason: accepted for this fixture
rule: model
path: label/label.go
title: Label has no currency
message: Scripted claim that a user dismisses.
code: 18e5070d59a3af322ae64ff24e9eb62d

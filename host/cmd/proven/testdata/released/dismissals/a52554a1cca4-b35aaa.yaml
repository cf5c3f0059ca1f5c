format: 1
finding: a52554a1cca4
by: Test
reason: accepted for this fixture
rule: go/vet/printf
path: label/label.go
title: fmt.Sprintf format %d has arg "free" of wrong type string
code: 8900dd8f145791c5b1f025914b9012a2

format: 1
finding: 5b668a653bc3
by: Test
reason: accepted for this fixture
rule: go/test/TestRate
path: tax/tax.go
title: TestRate fails
code: 4e3aae3dea7907a6e88e8ffcfd43a682

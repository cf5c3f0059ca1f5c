package python

import "testing"

func TestReportsMissingPackage(t *testing.T) {
	changedPaths := []string{"src/shop/cart.py", "price.py"}
	for output, expected := range map[string]bool{
		"ModuleNotFoundError: No module named 'requests'": true,
		"ModuleNotFoundError: No module named 'shop'":     false,
		"ModuleNotFoundError: No module named 'price'":    false,
		"SyntaxError: invalid syntax":                     false,
	} {
		if reportsMissingPackage(output, changedPaths) != expected {
			t.Errorf("reportsMissingPackage(%q): expected %v", output, expected)
		}
	}
}

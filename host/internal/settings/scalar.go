package settings

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// parseScalar parses text, from a file or an environment variable, into v. Its error describes the allowed values.
func parseScalar(text string, v reflect.Value, tag reflect.StructTag) error {
	normalized, ok := strings.ToLower(strings.TrimSpace(text)), true
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *bool:
		*target = normalized == "on" || normalized == "true"
		ok = *target || normalized == "off" || normalized == "false"
	case *time.Duration:
		*target, _ = time.ParseDuration(normalized)
		ok = *target > 0
	case *int:
		var err error
		*target, err = strconv.Atoi(normalized)
		minValue, maxValue := parseRangeTag(tag)
		ok = err == nil && minValue <= *target && *target <= maxValue
	case *float64:
		var err error
		*target, err = strconv.ParseFloat(normalized, 64)
		ok = err == nil && !math.IsNaN(*target) && !math.IsInf(*target, 0)
	case *string:
		*target = text
		if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 {
			*target, ok = normalized, slices.Contains(choices, normalized)
		}
	}
	if !ok {
		return errors.New(describeAllowedValues(v, tag))
	}
	return nil
}

func describeAllowedValues(v reflect.Value, tag reflect.StructTag) string {
	switch v.Interface().(type) {
	case bool:
		return "use on or off"
	case time.Duration:
		return "use a duration with its unit, such as 90s or 10m"
	case int:
		minValue, maxValue := parseRangeTag(tag)
		return fmt.Sprintf("use a whole number from %d to %d", minValue, maxValue)
	case float64:
		return "use a plain number, such as 80 or 12.5"
	}
	if choices := strings.Fields(tag.Get("oneof")); len(choices) > 0 {
		return "use " + joinAlternatives(choices)
	}
	return "use a single string"
}

func parseRangeTag(tag reflect.StructTag) (minValue, maxValue int) {
	maxValue = math.MaxInt32
	_, _ = fmt.Sscan(tag.Get("range"), &minValue, &maxValue)
	return minValue, maxValue
}

// joinAlternatives formats choices as "a, b or c".
func joinAlternatives(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

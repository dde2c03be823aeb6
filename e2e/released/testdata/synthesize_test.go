package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

// TestSynthesizeEachContext is copied into infra/app, where it can give the app placeholders for its binaries.
// It reads contexts.json, and writes results.json.
func TestSynthesizeEachContext(t *testing.T) {
	type result struct {
		Error, Name string
		Resources   any
	}
	var results []result
	for _, options := range readJSON[[]map[string]any](t, "contexts.json") {
		context := readJSON[struct{ Context map[string]any }](t, "../../cdk.json").Context
		for key, value := range options {
			context[key] = value
		}
		// Validation changes no template, and has its own test.
		delete(context, "@aws-cdk/core:validateAgainstDefaultRules")
		app := awscdk.NewApp(&awscdk.AppProps{Context: &context, Outdir: new(t.TempDir())})
		stack, err := addStack(app, placeholders(t))
		if err != nil {
			results = append(results, result{Error: err.Error()})
			continue
		}
		app.Synth(nil)
		synthesized := readJSON[result](t, filepath.Join(*app.Outdir(), *stack.TemplateFile()))
		synthesized.Name = *stack.StackName()
		results = append(results, synthesized)
	}
	if err := os.WriteFile("results.json", must(json.Marshal(results))(t), 0o600); err != nil {
		t.Fatal(err)
	}
}

package source

import (
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"pvefleet/model/terraform/block"
)

// isProxmox reports whether a module's name for a provider means one for Proxmox.
func (s *scope) isProxmox(name string) bool {
	for _, b := range s.folder.blocks {
		for _, inner := range b.Body.Blocks {
			if required := inner.Body.Attributes[name]; inner.Type == "required_providers" && required != nil {
				fields, _ := fieldsOf(required.Expr, nil)
				if fields["source"] != nil {
					source, _ := plainText(valueOf(fields["source"], nil))
					return strings.HasSuffix(strings.ToLower(source), "/proxmox")
				}
			}
		}
	}
	return name == "proxmox"
}

// ownProviders evaluates a module's provider blocks, once.
func (s *scope) ownProviders() map[string]block.Provider {
	if s.providers != nil {
		return s.providers
	}
	s.providers = map[string]block.Provider{}
	for _, b := range s.folder.blocks {
		if b.Type != "provider" || len(b.Labels) != 1 || !s.isProxmox(b.Labels[0]) {
			continue
		}
		alias := literalText(b.Body, "alias")
		reference := strings.TrimSuffix(b.Labels[0]+"."+alias, ".")
		all := s.copiesOf(b)
		if all.unknown != nil {
			s.leaveOut("provider", "provider."+reference, b, all.unknown)
		}
		for _, one := range all.each {
			body := s.exportBody(evaluateBody(b, one.context, "alias"))
			provider := block.Provider{Name: alias, Body: &body}
			if one.index != "" {
				provider.Name = one.key
			}
			s.providers[reference+one.index] = provider
			s.result.Providers = append(s.result.Providers, provider)
		}
	}
	return s.providers
}

func (s *scope) provider(reference string) block.Provider {
	if provider, ok := s.ownProviders()[reference]; ok {
		return provider
	}
	if s.inherited != nil {
		return s.inherited(reference)
	}
	// An alias may be declared in a file that was not given.
	_, alias, _ := strings.Cut(reference, ".")
	return block.Provider{Name: alias, Unknown: strings.Contains(reference, "[")}
}

// passedProvider returns what a reference inside a called module means in this one.
func (s *scope) passedProvider(call *hclsyntax.Block, reference string, one blockCopy) block.Provider {
	if passed := call.Body.Attributes["providers"]; passed != nil {
		pairs, _ := hcl.ExprMap(passed.Expr)
		for _, pair := range pairs {
			if providerReference(pair.Key, nil) != reference {
				continue
			}
			context := s.context(passed.Expr, pair.Value.Variables()).NewChild()
			context.Variables = one.context.Variables
			return s.provider(providerReference(pair.Value, context))
		}
	}
	return s.provider(reference)
}

// providerReference spells proxmox, proxmox.alias or proxmox.alias["key"]. A key that is not known matches no provider.
func providerReference(expr hcl.Expression, context *hcl.EvalContext) string {
	if indexed, ok := expr.(*hclsyntax.IndexExpr); ok {
		return providerReference(indexed.Collection, nil) + keyIndex(valueOf(indexed.Key, context))
	}
	traversal, diagnostics := hcl.AbsTraversalForExpr(expr)
	if diagnostics.HasErrors() {
		return "[]"
	}
	reference := strings.Join(namesOf(traversal), ".")
	if index, ok := traversal[len(traversal)-1].(hcl.TraverseIndex); ok {
		reference += keyIndex(index.Key)
	}
	return reference
}

func keyIndex(key cty.Value) string {
	text, ok := plainText(key)
	if !ok {
		return "[]"
	}
	return "[" + strconv.Quote(text) + "]"
}

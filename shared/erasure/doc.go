// Package erasure removes events' data, or a whole organization, from all that the service stores.
package erasure

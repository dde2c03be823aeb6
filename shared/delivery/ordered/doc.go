// Package ordered sends a subscription its events one request at a time, in the log's order.
//
// The events are not queued. The subscription has a cursor in the log, and a message only wakes a worker,
// which takes the cursor's lease and moves it on. The events of the request that is being tried are the
// cursor's batch. It is stored before it is sent, so every retry repeats it, and nothing later is sent meanwhile.
//
//	                                         failed ┌───┐
//	        new commits           batch stored      ▼   │    no retry left
//	idle ───────────────▶ reading ────────────────▶ sending ──────────────▶ exhausted
//	▲  ▲                     ▲                       │   │                      │
//	│  │                     └─ accepted, more wait ─┘   │                      │
//	│  └─────────────────────── accepted, caught up ─────┘                      │
//	└────────────────────────── the subscription is disabled, and keeps its batch
//
// Two states come before all of these:
//
//   - runningSideTask: other work for the subscription, such as a test send or a
//     redelivery, is done by the lease's holder, so there is still one request at a time.
//   - handingOver: ordering was switched off, and all that the cursor holds is queued for unordered delivery.
//
// A wake that finds the lease taken is dropped, because each holder looks for more work after it has
// released the lease. If a holder dies, its lease runs out, and the sweep sends another wake.
//
// Dispatch sends no wake for events that a subscription doesn't want. The sweep moves its cursor past those, in one scan for all.
// It looks only while an organization is in its index, to which dispatch adds one that has new commits.
package ordered

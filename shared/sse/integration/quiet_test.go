package integration_test

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/format"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/sse"
)

const (
	quietTenants = 40
	// quietAfter is long enough for a task to have stopped polling, at either format.
	quietAfter = 11 * time.Minute
)

// A deployment is processes that share tables, as on AWS, with a stream open in each of its tenants.
type deployment struct {
	*fixture
	// api is a process of this version. The fixture's own takes itself to be alone, so like the last release it tells nobody anything.
	api     *core.Core
	task    *core.Core
	tables  *failingTables
	tenants []*fixture
	streams []*listener
}

// failingTables are a task's. They count its reads, and fail those of the partitions that begin with a text.
type failingTables struct {
	port.Tables
	reads   atomic.Int64
	failing atomic.Pointer[string]
	// watchedReads counts the reads of one partition.
	watched      atomic.Pointer[string]
	watchedReads atomic.Int64
}

func (t *failingTables) read(partition string) error {
	t.reads.Add(1)
	if watched := t.watched.Load(); watched != nil && partition == *watched {
		t.watchedReads.Add(1)
	}
	if prefix := t.failing.Load(); prefix != nil && strings.HasPrefix(partition, *prefix) {
		return port.ErrBusy
	}
	return nil
}

func (t *failingTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	if err := t.read(key.Partition); err != nil {
		return port.Item{}, err
	}
	return t.Tables.Get(ctx, key)
}

func (t *failingTables) Query(ctx context.Context, query port.Query) (port.Page, error) {
	if err := t.read(query.Partition); err != nil {
		return port.Page{}, err
	}
	return t.Tables.Query(ctx, query)
}

func withDeployment(t *testing.T, version int, test func(*deployment)) {
	withHub(t, func(f *fixture) {
		f.must(f.core.Format.Mark(f.Context(), func(context.Context) (int, error) { return version, nil }))
		backend, config := f.backend, core.Config{Budget: f.core.Budget, Logger: slog.New(slog.DiscardHandler)}
		backend.Shared = true
		d := &deployment{fixture: f, api: core.New(backend, config), tables: &failingTables{Tables: backend.Tables}}
		backend.Tables = d.tables
		d.task = core.New(backend, config)
		f.hub = service.Around(d.task).NewHub()
		for i := range quietTenants {
			tenant := f.newOrg(fmt.Sprint("tenant", i))
			d.tenants = append(d.tenants, tenant)
			d.streams = append(d.streams, d.listen(tenant.newPrincipal("reader").admin))
		}
		time.Sleep(quietAfter)
		test(d)
	})
}

func atBothFormats(t *testing.T, test func(*deployment)) {
	for _, version := range []int{format.First, format.Latest} {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) { withDeployment(t, version, test) })
	}
}

// A listener reads all that its stream sends.
type listener struct {
	caller *access.Caller
	ended  atomic.Bool

	mu         sync.Mutex
	events     []string
	checkpoint string
}

func (d *deployment) listen(caller *access.Caller) *listener {
	l := &listener{caller: caller}
	near, far := net.Pipe()
	d.must(d.hub.Open(d.Context(), sse.Request{Caller: caller, Checkpoints: true}, func() (sse.Conn, error) { return far, nil }))
	go func() {
		defer l.ended.Store(true)
		for lines := bufio.NewScanner(near); lines.Scan(); {
			id, _ := strings.CutPrefix(lines.Text(), "id: ")
			l.mu.Lock()
			if strings.HasPrefix(id, "evt_") {
				l.events = append(l.events, id)
			} else if strings.HasPrefix(id, "cur_") {
				l.checkpoint = id
			}
			l.mu.Unlock()
		}
	}()
	return l
}

func (l *listener) got() (events string, checkpoint string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.events, " "), l.checkpoint
}

// wantEvent has a process publish in a tenant, whose stream must then send that event next.
func (d *deployment) wantEvent(by *core.Core, tenant int, within time.Duration) {
	d.Helper()
	before, _ := d.streams[tenant].got()
	events := servicetest.Must(service.Around(by).Events.Publish(d.Context(), d.tenants[tenant].admin, "", draft))(d)
	time.Sleep(within)
	synctest.Wait()
	if got, _ := d.streams[tenant].got(); got != strings.TrimSpace(before+" "+events[0].ID) {
		d.Fatalf("%s after %s was published, the stream has sent %q", within, events[0].ID, got)
	}
}

func (d *deployment) wantEnd(l *listener, within time.Duration) {
	d.Helper()
	if l.ended.Load() {
		d.Fatal("the stream ended too early")
	}
	time.Sleep(within)
	synctest.Wait()
	if !l.ended.Load() {
		d.Fatalf("the stream is still open after %s", within)
	}
}

func (d *deployment) revoke(by *core.Core, tenant int) {
	d.must(by.Directory.RevokeKey(d.Context(), d.tenants[tenant].admin, "reader", d.streams[tenant].caller.KeyID))
}

func TestQuietOrganizationsShareAFewReadsASecond(t *testing.T) {
	const shared = 2.5 + 2 + 0.5 // hints, heads, and changes of access
	for version, want := range map[int]float64{format.First: shared + quietTenants/25.0, format.Latest: shared} {
		withDeployment(t, version, func(d *deployment) {
			time.Sleep(time.Millisecond) // off the instants at which tails tick
			d.tables.reads.Store(0)
			time.Sleep(100 * time.Second)
			if got := float64(d.tables.reads.Load()) / 100; got > want+0.1 {
				d.Errorf("at format %d, quiet organizations took %v reads a second, want %v", version, got, want)
			}
		})
	}
}

func TestAnEventReachesAQuietStreamWhateverTheSilenceBeforeIt(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		for silence := time.Duration(0); silence < 15*time.Second; silence += 700 * time.Millisecond {
			d.wantEvent(d.api, 0, 500*time.Millisecond)
			time.Sleep(silence)
		}
		time.Sleep(2*time.Hour + time.Minute) // past the first registration's end
		for tenant := range 3 {
			d.wantEvent(d.api, tenant, 500*time.Millisecond)
		}
	})
}

func TestAnEventWithoutAHintArrivesAndHasEveryLogPolled(t *testing.T) {
	withDeployment(t, format.First, func(d *deployment) {
		d.wantEvent(d.core, 0, quietTenants*500*time.Millisecond+4*time.Second)
		for tenant := 1; tenant < 6; tenant++ {
			d.wantEvent(d.core, tenant, time.Second)
		}
	})
}

// restart moves the streams to a new task.
func (d *deployment) restart() {
	d.hub.Shutdown(d.Context())
	d.hub = service.Around(d.task).NewHub()
	for i, l := range d.streams {
		d.streams[i] = d.listen(l.caller)
	}
}

func TestANewTaskPollsASilentLogOnlyAFewTimes(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		d.restart()
		d.tables.watched.Store(new("head/" + d.tenants[quietTenants-1].admin.Org))
		time.Sleep(15 * time.Second)
		if polls := d.tables.watchedReads.Load(); polls == 0 || polls > 8 {
			d.Errorf("the log was polled %d times", polls)
		}
	})
}

func TestAnEventReachesANewTasksStreamWhateverTheSilenceBeforeIt(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		const tenant = quietTenants - 1
		for _, before := range []time.Duration{0, 3 * time.Second, 13 * time.Second} {
			for after := time.Duration(0); after < 10*time.Second; after += 900 * time.Millisecond {
				d.wantEvent(d.api, tenant, time.Second)
				time.Sleep(before)
				d.restart()
				time.Sleep(after)
				d.wantEvent(d.api, tenant, 500*time.Millisecond)
			}
		}
	})
}

// slowCommits take two seconds for each commit.
type slowCommits struct{ port.Tables }

func (t slowCommits) Write(ctx context.Context, writes ...port.Write) error {
	if len(writes) > 1 {
		time.Sleep(2 * time.Second)
	}
	return t.Tables.Write(ctx, writes...)
}

func TestANewTaskFindsACommitWhoseWriterMissedItsRegistration(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		backend := d.backend
		backend.Shared, backend.Tables = true, slowCommits{backend.Tables}
		var restarting sync.WaitGroup
		restarting.Go(func() {
			time.Sleep(time.Millisecond)
			d.restart()
		})
		writer := core.New(backend, core.Config{Budget: d.core.Budget, Logger: slog.New(slog.DiscardHandler)})
		events := servicetest.Must(service.Around(writer).Events.Publish(d.Context(), d.tenants[quietTenants-1].admin, "", draft))(d)
		restarting.Wait()
		time.Sleep(2600 * time.Millisecond) // as long again, and one pause
		if got, _ := d.streams[quietTenants-1].got(); got != events[0].ID {
			d.Errorf("the stream has sent %q, want %s", got, events[0].ID)
		}
	})
}

func TestANewTaskAtTheFirstFormatExpectsNoHints(t *testing.T) {
	withDeployment(t, format.First, func(d *deployment) {
		d.restart()
		time.Sleep(4 * time.Second)
		d.wantEvent(d.core, quietTenants-1, time.Second)
		time.Sleep(5 * time.Minute)
		d.wantEvent(d.core, 0, time.Second)
	})
}

func TestLogsArePolledWhileHintsCannotBeRead(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		d.tables.failing.Store(new("hints/"))
		for tenant := range 15 {
			d.wantEvent(d.api, tenant, 1500*time.Millisecond)
		}
	})
}

func TestAQuietStreamsCheckpointsMoveOnWithoutReadsOfTheirOwn(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		_, checkpoint := d.streams[0].got()
		cursor := servicetest.Must(d.api.Log.Resume(d.Context(), d.tenants[0].admin.Org, checkpoint))(d)
		if age := time.Since(cursor.Time); age > 35*time.Second {
			d.Errorf("the checkpoint is %s old", age)
		}
	})
}

func TestWhatEndsAccessEndsAQuietStream(t *testing.T) {
	atBothFormats(t, func(d *deployment) {
		ctx, directory := d.Context(), d.api.Directory
		authenticate := func(secret string) *access.Caller { return servicetest.Must(directory.Authenticate(ctx, secret))(d) }
		mint := func(tenant, seconds int) *listener {
			_, secret, err := directory.MintAccessToken(ctx, d.tenants[tenant].admin, access.AccessTokenOptions{Seconds: seconds})
			d.must(err)
			return d.listen(authenticate(secret))
		}
		_, secret, err := directory.CreateKey(ctx, d.tenants[0].admin, "reader", access.KeyOptions{ExpiresAt: new(time.Now().Add(2 * time.Minute))})
		d.must(err)
		expiringKey, expiringToken, revokedToken := d.listen(authenticate(secret)), mint(1, 130), mint(2, 3600)
		platformKey, secret, err := directory.CreateKey(ctx, d.admin, "admin", access.KeyOptions{})
		d.must(err)
		acting := d.listen(servicetest.Must(directory.ActIn(ctx, authenticate(secret), "tenant3"))(d))

		time.Sleep(2*time.Minute - time.Millisecond)
		d.wantEnd(expiringKey, 6*time.Second)
		d.wantEnd(expiringToken, 10*time.Second)
		d.must(directory.RevokeAccessTokens(ctx, d.tenants[2].admin))
		d.wantEnd(revokedToken, 5*time.Second)
		d.must(directory.RevokeKey(ctx, d.admin, "admin", platformKey.ID))
		d.wantEnd(acting, 5*time.Second)
		d.revoke(d.api, 4)
		d.wantEnd(d.streams[4], 5*time.Second)
		servicetest.Must(directory.Delete(ctx, d.tenants[5].admin, "reader", etag.Condition{}))(d)
		d.wantEnd(d.streams[5], 5*time.Second)
		servicetest.Must(directory.CloseSome(ctx, d.tenants[6].admin.Org))(d)
		d.wantEnd(d.streams[6], 5*time.Second)

		grant := access.Grant{Permissions: []string{"workflows:other"}}
		servicetest.Must(directory.PutWithLimits(ctx, d.tenants[7].admin, "reader", grant, access.LimitsChange{}, etag.Condition{}))(d)
		time.Sleep(5 * time.Second)
		api := service.Around(d.api)
		events := servicetest.Must(api.Events.Publish(ctx, d.tenants[7].admin, "", draft, event.Draft{Meta: event.Meta{Type: "a", Workflow: "other"}, Data: []byte("1")}))(d)
		time.Sleep(time.Second)
		if got, _ := d.streams[7].got(); got != events[1].ID {
			d.Errorf("after a change of permissions the stream sent %q, want only %s", got, events[1].ID)
		}
	})
}

func TestAtTheFirstFormatARevocationNeedsNoAnnouncement(t *testing.T) {
	withDeployment(t, format.First, func(d *deployment) {
		for tenant := range 6 {
			d.revoke(d.core, tenant)
			d.wantEnd(d.streams[tenant], 29*time.Second)
		}
		// The older version's last act comes just before the format is raised, and the task hears of that at once.
		d.revoke(d.core, 6)
		servicetest.Must(d.task.Format.Raise(d.Context()))(d)
		d.wantEnd(d.streams[6], 29*time.Second)
	})
}

func TestAtTheFirstFormatATenantIsPolledOnlyOnceItCanManageItself(t *testing.T) {
	withDeployment(t, format.First, func(d *deployment) {
		ctx, directory := d.Context(), d.api.Directory
		servicetest.Must(directory.PutOrganization(ctx, d.admin, "managed", access.OrganizationChange{}, etag.Always))(d)
		newKey := func(by *access.Caller) *access.Caller {
			_, secret, err := directory.CreateKey(ctx, by, "admin", access.KeyOptions{})
			d.must(err)
			return servicetest.Must(directory.Authenticate(ctx, secret))(d)
		}
		platform := newKey(d.admin)
		acting := d.listen(servicetest.Must(directory.ActIn(ctx, platform, "managed"))(d))
		inTenant := *d.fixture
		inTenant.admin = servicetest.Must(directory.ActIn(ctx, d.admin, "managed"))(d)
		reader := d.listen(inTenant.newPrincipal("reader").admin)
		time.Sleep(2 * time.Minute)

		d.tables.failing.Store(new("principals-digest/managed")) // so a read would end the streams
		time.Sleep(2 * time.Minute)
		d.tables.failing.Store(nil)
		d.must(d.core.Directory.RevokeKey(ctx, d.admin, "admin", platform.KeyID))
		d.wantEnd(acting, 5*time.Second)

		owner := newKey(inTenant.admin)
		time.Sleep(2 * time.Minute)
		d.must(d.core.Directory.RevokeKey(ctx, owner, "reader", reader.caller.KeyID))
		d.wantEnd(reader, 29*time.Second)
	})
}

func TestStreamsAreCheckedWhileAnnouncementsCannotBeRead(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		d.tables.failing.Store(new("access-changes"))
		d.revoke(d.api, 0)
		d.wantEnd(d.streams[0], 29*time.Second)
		d.wantEvent(d.api, 1, time.Second)
	})
}

func TestQuietStreamsEndWhenNothingCanBeRead(t *testing.T) {
	atBothFormats(t, func(d *deployment) {
		d.tables.failing.Store(new(""))
		d.wantEnd(d.streams[0], 29*time.Second)
	})
}

// stallingTables never answer their first call for the partitions that begin with a text.
type stallingTables struct {
	port.Tables
	prefix  string
	stalled atomic.Bool
}

func (t *stallingTables) stall(ctx context.Context, partition string) error {
	if strings.HasPrefix(partition, t.prefix) && !t.stalled.Swap(true) {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (t *stallingTables) Query(ctx context.Context, query port.Query) (port.Page, error) {
	if err := t.stall(ctx, query.Partition); err != nil {
		return port.Page{}, err
	}
	return t.Tables.Query(ctx, query)
}

func (t *stallingTables) Write(ctx context.Context, writes ...port.Write) error {
	if err := t.stall(ctx, writes[0].Partition); err != nil {
		return err
	}
	return t.Tables.Write(ctx, writes...)
}

func TestAHintWhoseCallStallsIsSentAgain(t *testing.T) {
	withDeployment(t, format.Latest, func(d *deployment) {
		for tenant, prefix := range []string{"watchers/", "hints/"} {
			backend, tables := d.backend, &stallingTables{Tables: d.backend.Tables, prefix: prefix}
			backend.Shared, backend.Tables = true, tables
			d.wantEvent(core.New(backend, core.Config{Budget: d.core.Budget, Logger: slog.New(slog.DiscardHandler)}), tenant, 500*time.Millisecond)
			if !tables.stalled.Load() {
				d.Errorf("no call for %s was made", prefix)
			}
		}
	})
}

! Prints `expression => value` for each kind of Fortran data, and then stands still at the look marker.
module physics
  implicit none
  type :: field
    real(8), allocatable :: u(:,:)
    character(len=8) :: label = 'heat'
    character(:), allocatable :: note
  end type
  type :: body
    real :: mass
  end type
  type, extends(body) :: heavy
    integer :: extra
  end type
  integer :: steps = 12, limit = 1
  real(8), allocatable :: unused(:)
end module

module chemistry
  integer :: steps = 99, limit = 2
end module

module relay
  use chemistry, only: limit => steps
end module

program values
  use relay
  use physics, only: field, body, heavy, steps, unused
  use chemistry, only: cap => limit
  implicit none
  type(field) :: f
  type(body) :: crowd(3)
  class(body), allocatable :: any, several(:)
  integer, target :: table(3,2)
  integer, pointer :: row(:), single, dangling(:) => null()
  integer :: i, j, tally
  logical :: hot
  complex(8) :: z
  character(:), allocatable :: name
  real(16) :: third
  common /shared/ tally
  allocate(f%u(-1:3,0:2))
  forall (i=-1:3, j=0:2) f%u(i,j) = i + 1000*j
  table = reshape([1,2,3,4,5,6], [3,2])
  row => table(2,:)
  single => table(3,1)
  crowd%mass = [1, 2, 3]
  any = heavy(4, 9)
  several = [heavy(1, 2), heavy(3, 4)]
  f%note = 'noted'
  hot = .true.
  z = (1.5d0, -2d0)
  name = 'deferred'
  third = 1.0_16 / 3
  tally = 17
  call look(f%u(::2,1), table, 3, 'given')
contains
  subroutine look(strided, explicit, n, text, absent)
    real(8) :: strided(:)
    integer :: n, explicit(0:2,*)
    character(*) :: text
    integer, optional :: absent
    print *, 'f%u(-1,2) => ', f%u(-1,2)
    print *, 'F%U(3,0) => ', F%U(3,0)
    print *, 'strided(2) => ', strided(2)
    print *, 'size(strided) => ', size(strided)
    print *, 'explicit(2,2) => ', explicit(2,2)
    print *, 'row(2) + single => ', row(2) + single
    print *, 'Steps => ', Steps
    print *, 'cap => ', cap
    print *, 'tally => ', tally
    print *, 'any%mass => ', any%mass
    print *, 'SUM(table) => ', SUM(table)
    print *, 'MAXVAL(f%u(-1:3:2,1)) => ', MAXVAL(f%u(-1:3:2,1))
    print *, 'MINVAL(crowd%mass) => ', MINVAL(crowd%mass)
    print *, 'LBOUND(f%u,1) => ', LBOUND(f%u,1)
    print *, 'UBOUND(f%u,2) => ', UBOUND(f%u,2)
    print *, '-2**3 + MOD(7,4) / 2 => ', -2**3 + MOD(7,4) / 2
    print *, 'IEOR(IAND(n,6),IOR(8,1)) => ', IEOR(IAND(n,6),IOR(8,1))
    print *, 'INT(DBLE(z) * 3) => ', INT(DBLE(z) * 3)
    print *, 'SIZEOF(table) => ', SIZEOF(table)
    print *, 'limit => ', limit
    print *, 'z%im => ', z%im
    print *, 'several(2)%mass => ', several(2)%mass
    print *, 'several(2)%extra => 4'
    print *, "f%note => 'noted'"
    print *, 'any%extra => 9'
    print *, 'hot .AND. .NOT. n .GT. 3 => .TRUE.'
    print *, 'ALLOCATED(unused) => .FALSE.'
    print *, 'ALLOCATED(f%u) => .TRUE.'
    print *, "f%label => 'heat    '"
    print *, "text(2:3) => 'iv'"
    print *, "name => 'deferred'"
    print *, 'third => 0.3333333333333333333333333333333333'
    flush(6)
    if (present(absent) .or. associated(dangling) .or. .not. hot) print *, text, name, third ! @look
  end subroutine
end program

module grids
  implicit none
  type grid
    integer :: steps = 0
    real(8), allocatable :: cells(:, :)
  end type
  integer, parameter :: limit = 17
contains
  subroutine visit(self, part, n, scale)
    class(grid), intent(inout) :: self
    real, intent(in) :: part(-1:)
    integer, intent(in) :: n
    real, intent(in), optional :: scale
    logical :: is_odd
    is_odd = mod(n, 2) == 1
    self%steps = self%steps + 1 ! @visit
  end subroutine
end module

program conditions
  use grids
  implicit none
  type(grid) :: field
  real :: line(12)
  integer :: i
  line = [(i * 0.5, i = 1, 12)]
  allocate(field%cells(0:3, 2:4), source=0d0)
  do i = 1, 40
    field%cells(mod(i, 4), 2 + mod(i, 3)) = i
    if (i == 38) deallocate(field%cells)
    if (i == 38) call visit(field, line(2::3), i)
    if (i == 38) exit
    call visit(field, line(2::3), i, 2.0)
  end do
end program
